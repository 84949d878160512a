// Training input for the clang workload: graph searches and a variant-based evaluator.
#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <queue>
#include <sstream>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

template <class Node, class Cost> class Graph
{
    std::map<Node, std::vector<std::pair<Node, Cost>>> edges;

  public:
    void connect(const Node &a, const Node &b, Cost cost)
    {
        edges[a].emplace_back(b, cost);
    }

    std::optional<Cost> distance(const Node &from, const Node &to)
    {
        using Step = std::pair<Cost, Node>;
        std::priority_queue<Step, std::vector<Step>, std::greater<>> open;
        std::unordered_map<Node, Cost> done;
        for (open.emplace(Cost{}, from); !open.empty();) {
            auto [cost, node] = open.top();
            open.pop();
            if (node == to)
                return cost;
            if (done.try_emplace(node, cost).second)
                for (const auto &[next, extra] : edges[node])
                    open.emplace(cost + extra, next);
        }
        return std::nullopt;
    }
};
template class Graph<std::string, double>;
template class Graph<int, long>;

struct Expr;
template <class Op> struct Binary {
    std::shared_ptr<Expr> left, right;
};
struct Expr : std::variant<long, std::string, Binary<std::plus<>>, Binary<std::multiplies<>>> {
};

struct Evaluator {
    std::unordered_map<std::string, long> names;
    long run(const Expr &e)
    {
        return std::visit(*this, static_cast<const Expr::variant &>(e));
    }
    long operator()(long value)
    {
        return value;
    }
    long operator()(const std::string &name)
    {
        return names.at(name);
    }
    template <class Op> long operator()(const Binary<Op> &b)
    {
        return Op{}(run(*b.left), run(*b.right));
    }
};

std::string report(std::vector<Expr> list, Evaluator evaluator)
{
    std::vector<long> values;
    for (const Expr &e : list)
        values.push_back(evaluator.run(e));
    std::sort(values.begin(), values.end());
    std::ostringstream out;
    for (long value : values)
        out << value << '\n';
    return out.str();
}
