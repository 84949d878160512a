// Evaluation input for the clang workload: a cache, a column store and an event bus.
#include <algorithm>
#include <deque>
#include <functional>
#include <iomanip>
#include <list>
#include <numeric>
#include <set>
#include <sstream>
#include <stdexcept>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

template <class Key, class Value> class Cache
{
    std::list<std::pair<Key, Value>> recent;
    std::unordered_map<Key, typename decltype(recent)::iterator> index;

  public:
    const Value &get(const Key &key, const std::function<Value(const Key &)> &load)
    {
        if (auto hit = index.find(key); hit != index.end()) {
            recent.splice(recent.begin(), recent, hit->second);
        } else {
            recent.emplace_front(key, load(key));
            index[key] = recent.begin();
        }
        if (recent.size() > 64) {
            index.erase(recent.back().first);
            recent.pop_back();
        }
        return recent.front().second;
    }
};
template class Cache<std::string, std::set<int>>;
template class Cache<unsigned, std::string>;

template <class... Columns> struct Table {
    std::vector<std::tuple<Columns...>> rows;

    template <size_t N> void order_by()
    {
        std::stable_sort(rows.begin(), rows.end(),
                         [](auto &a, auto &b) { return std::get<N>(a) < std::get<N>(b); });
    }
    template <size_t N> double sum() const
    {
        return std::accumulate(rows.begin(), rows.end(), 0.0,
                               [](double s, auto &row) { return s + std::get<N>(row); });
    }
    void print(std::ostream &out) const
    {
        for (auto &row : rows)
            std::apply([&](auto &...cell) { ((out << std::setw(9) << cell), ...); }, row);
    }
};

template <class... Args> struct Bus {
    std::deque<std::function<void(Args...)>> listeners;
    void send(Args... args)
    {
        if (listeners.empty())
            throw std::logic_error("no listener");
        for (auto &listener : listeners)
            listener(args...);
    }
};

std::string summary(const std::vector<std::string> &words)
{
    Table<std::string, int, double> table;
    Bus<const std::string &, int> bus;
    bus.listeners.push_back([&](auto &word, int n) { table.rows.emplace_back(word, n, 1.0 / n); });
    for (auto &word : words)
        bus.send(word, word.size());
    table.order_by<1>();
    std::ostringstream out;
    table.print(out);
    return out.str() + std::to_string(table.sum<2>());
}
