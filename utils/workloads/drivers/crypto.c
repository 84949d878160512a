/* Digests, ciphers, signatures and big numbers from OpenSSL. */
#include "common.h"
#include <openssl/bn.h>
#include <openssl/evp.h>

static unsigned char data[1 << 14], out[sizeof data + 64];

/* Fetches the algorithm by name every time, as most callers do. */
static void digest(const char *name, int rounds)
{
    uint64_t sum = 1;
    for (size_t size; rounds--; sum = fold(sum, out, size))
        CHECK(EVP_Q_digest(NULL, name, NULL, data, 1 + below(2u << below(14)), out, &size));
    printf("%s %016lx\n", name, sum);
}

static void cipher(const char *name, int rounds)
{
    uint64_t sum = 1;
    while (rounds--) {
        EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
        int size, tail;
        CHECK(
            EVP_EncryptInit_ex(context, EVP_get_cipherbyname(name), NULL, data + below(999), data));
        CHECK(EVP_EncryptUpdate(context, out, &size, data, 16 + below(2u << below(13))));
        CHECK(EVP_EncryptFinal_ex(context, out + size, &tail));
        sum = fold(sum, out + size + tail - 16, 16);
        EVP_CIPHER_CTX_free(context);
    }
    printf("%s %016lx\n", name, sum);
}

/* Signs and verifies. Keys are random, so only the outcome is printed. */
static void sign(const char *type, const char *curve, int rounds)
{
    EVP_PKEY *key = EVP_PKEY_Q_keygen(NULL, NULL, type, curve);
    CHECK(key);
    while (rounds--) {
        EVP_MD_CTX *signer = EVP_MD_CTX_new(), *verifier = EVP_MD_CTX_new();
        size_t size = sizeof out, length = 1 + below(500);
        CHECK(EVP_DigestSignInit(signer, NULL, NULL, NULL, key) == 1);
        CHECK(EVP_DigestSign(signer, out, &size, data, length) == 1);
        CHECK(EVP_DigestVerifyInit(verifier, NULL, NULL, NULL, key) == 1);
        CHECK(EVP_DigestVerify(verifier, out, size, data, length) == 1);
        EVP_MD_CTX_free(signer);
        EVP_MD_CTX_free(verifier);
    }
    EVP_PKEY_free(key);
    printf("%s %s verified\n", type, curve ? curve : "-");
}

static void power(int bytes, int rounds)
{
    BN_CTX *context = BN_CTX_new();
    BIGNUM *x = BN_bin2bn(data, bytes, NULL), *exponent = BN_bin2bn(data + 1000, bytes, NULL);
    BIGNUM *modulus = BN_bin2bn(data + 2000, bytes, NULL);
    CHECK(BN_set_bit(modulus, 0));
    while (rounds--)
        CHECK(BN_mod_exp_mont_consttime(x, x, exponent, modulus, context, NULL));
    printf("power %d %016lx\n", bytes * 8, fold(1, out, BN_bn2bin(x, out)));
    BN_free(x), BN_free(exponent), BN_free(modulus), BN_CTX_free(context);
}

int main(int argc, char **argv)
{
    static const char *const digests[2][4] = {{"SHA1", "SHA256", "SHA512", "SHA3-256"},
                                              {"SHA256", "SHA384", "SHA3-512", "BLAKE2b512"}};
    static const char *const ciphers[2][4] = {
        {"AES-128-GCM", "AES-256-CBC", "ChaCha20-Poly1305", "CAMELLIA-128-CBC"},
        {"AES-256-GCM", "AES-128-CBC", "ChaCha20-Poly1305", "AES-192-CTR"}};
    int eval = is_eval(argc, argv);
    for (size_t i = 0; i < sizeof data; i++)
        data[i] = below(256);
    for (int i = 0; i < 4; i++) {
        digest(digests[eval][i], 40000);
        cipher(ciphers[eval][i], 40000);
    }
    sign("EC", "P-256", 1000);
    sign("EC", eval ? "secp256k1" : "P-384", 80);
    sign("ED25519", NULL, 600);
    power(eval ? 384 : 256, eval ? 20 : 60);
    return 0;
}
