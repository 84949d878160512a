---
header:
  profile-version: 1
  binary-name: "subject"
  binary-build-id: "cc82a83b0ae97ef2b1b4e74099fa0911e79dcbce"
  profile-flags: [ lbr ]
  profile-origin: rivet
  dfs-order: false
  hash-func: xxh3
functions:
  - name: "_start"
    fid: 1
    hash: 0x0
    exec: 1
    nblocks: 3
    blocks:
      - bid: 0
        insns: 1
        hash: 0x0
        succ: [ { bid: 1, cnt: 1 } ]
      - bid: 1
        insns: 4
        hash: 0x5
        calls: [ { off: 0x2, fid: 2, cnt: 100 } ]
        succ: [ { bid: 1, cnt: 99 }, { bid: 2, cnt: 1 } ]
      - bid: 2
        insns: 4
        hash: 0x11
  - name: "step/1"
    fid: 2
    hash: 0x0
    exec: 100
    nblocks: 5
    blocks:
      - bid: 0
        insns: 2
        hash: 0x0
        succ: [ { bid: 1, cnt: 25 }, { bid: 2, cnt: 75 } ]
      - bid: 1
        insns: 1
        hash: 0x6
        succ: [ { bid: 2, cnt: 25 } ]
      - bid: 2
        insns: 2
        hash: 0xD
        succ: [ { bid: 3, cnt: 100 } ]
      - bid: 3
        insns: 1
        hash: 0x15
...
