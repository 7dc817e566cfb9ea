// Something for a C++ compiler to work at.
#include <algorithm>
#include <iostream>
#include <map>
#include <vector>

template <int Depth> struct Index {
	std::map<std::string, std::vector<Index<Depth - 1>>> children;

	void print(std::ostream &out)
	{
		for (auto &child : children) {
			out << child.first << Depth;
			std::reverse(child.second.begin(), child.second.end());
			child.second.emplace_back().print(out);
		}
	}
};

template <> struct Index<0> {
	void print(std::ostream &)
	{
	}
};

int main()
{
	Index<6>().print(std::cout);
}
