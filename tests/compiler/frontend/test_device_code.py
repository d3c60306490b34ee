import re

import pytest

import ascendc
from ascendc.compiler.frontend.device_code import extract, refuse_shared_variables
from ascendc.compiler.frontend.dialect import GLOBAL
from ascendc.compiler.frontend.tokens import Tokens

SOURCE = f"""# 1 "mixed.asc"
namespace at {{ struct Tensor; }}
using namespace torch::indexing;
using namespace AscendC;
namespace outer::limits {{ enum Rank {{ kLow, kHigh }}; constexpr int kUnused = 1, kTile = 64; }}
using namespace outer::limits;
typedef struct {{ int rows; }} Tiling;
template <class T, int n = kHigh> struct Buffer {{ Buffer(); T get() const; T values[n]; }};
template <class T, int n> Buffer<T, n>::Buffer() : values{{}} {{}}
template <class T, int n> T Buffer<T, n>::get() const {{ return values[0] << 1; }}
inline Tiling operator+(Tiling a, int b) {{ return {{a.rows + b}}; }}
std::vector<Buffer<int>> host_only(const at::Tensor& x) {{ return {{}}; }}
static const std::string kName = make_name();
extern "C" {{
{" ".join(GLOBAL)} void entry(Tiling t) {{
  Buffer<int>().get() >>= (t + kTile).rows;
}}
}}
static void init(Library&); static Init registration(&init);
"""


def test_extraction_keeps_what_entries_need_and_nothing_else():
    code = extract(Tokens(SOURCE))
    words = set(re.findall(r"\w+", code))
    assert words >= {"AscendC", "kHigh", "kTile", "Tiling", "operator", "values", "entry"}
    assert words.isdisjoint({"torch", "Tensor", "host_only", "kName", "registration", "visibility", "extern"})
    assert "Buffer<T, n>::Buffer() : values{} {}" in code
    assert "values[0] << 1" in code
    assert "using namespace outer::limits;" in code
    assert code.count("{") == code.count("}")


def test_lines_keep_their_numbers():
    assert '#line 15 "mixed.asc"\nBuffer<int>().get() >>= (t + kTile).rows;' in extract(Tokens(SOURCE))


def code_of(declarations, body):
    return extract(Tokens(f'# 1 "a.asc"\n{declarations}\n{" ".join(GLOBAL)} void entry() {{ {body} }}\n'))


def test_a_packed_struct_stays_packed():
    code = code_of("#pragma pack(push, 1)\nstruct Packed { char a; int b; };\n#pragma pack(pop)", "Packed packed;")
    lines = [line for line in code.splitlines() if line and not line.startswith("#line")]
    assert lines[:3] == ["#pragma pack(push, 1)", "struct Packed { char a; int b; };", "#pragma pack(pop)"]


def test_a_variable_template_keeps_its_specialisations():
    declarations = [
        "template <class T> constexpr int kTile = 64;",
        "template <> constexpr int kTile<half> = 128;",
        "template <class T> constexpr int kTile<T*>{8};",
    ]
    code = code_of("\n".join(declarations), "kTile<half>;")
    assert [line for line in declarations if line not in code] == []


def test_only_a_declarations_own_names_keep_it():
    declarations = """
        constexpr int kSize = 8, kLarge = kSize << 1, kSmall = kSize >> 1;
        using HostOnly = std::conditional_t<kSize == 8, uint8_t, std::string>;
        class Library final { std::string name; };
    """
    code = code_of(declarations, "struct Local final { uint8_t list[kSmall]; };")
    assert "kSmall = kSize >> 1" in code
    assert "std::string" not in code


@pytest.mark.parametrize(
    ("declaration", "is_kept"),
    [
        ("namespace ops { at::Tensor entry(const at::Tensor& x) { return x; } }", False),
        ("void run(Tensor x) { ::c10::check(x); }", False),
        ("template <class T> void run(T* x) { other<T><<<1, nullptr, stream>>>(x); }", False),
        ("namespace torch { constexpr int kOne = 1; } int run() { return torch::kOne; }", True),
        ("struct run { int size; void launch() { other<<<1, nullptr, stream>>>(); } };", True),
    ],
)
def test_a_host_function_may_share_a_name_with_device_code(declaration, is_kept):
    assert (declaration.split("{ ")[-1].rstrip(" }") in code_of(declaration, "op.run();")) == is_kept


def test_an_enum_is_kept_when_a_using_declaration_supplies_its_names():
    code = code_of("namespace modes { enum class Mode { kFast }; }\nusing enum modes::Mode;", "use(kFast);")
    assert "enum class Mode { kFast };" in code
    assert "using enum modes::Mode;" in code


OTHER = f"{' '.join(GLOBAL)} void other()"


@pytest.mark.parametrize(
    ("declarations", "body"),
    [
        ("int count; void set() { count = 1; }", "use(count);"),
        ("static float count[2] = {1, 2}; void set() { count[0] = 3; }", "use(count[0]);"),
        (f"namespace state {{ int count{{}}; }} {OTHER} {{ ++state::count; }}", "use(state::count);"),
        (f"int next() {{ static int count = 0; return ++count; }} {OTHER} {{ next(); }}", "next();"),
        ("struct State { static inline int count; }; void set() { State::count = 1; }", "use(State::count);"),
    ],
)
def test_a_variable_that_other_code_may_write_is_refused(declarations, body):
    with pytest.raises(ascendc.BuildError, match=r"a\.asc:1: kernel entry shares the variable `count`.*const"):
        refuse_shared_variables(code_of(declarations, body), "entry")


@pytest.mark.parametrize(
    ("declarations", "body"),
    [
        ("const int count = 2; int twice() { return 2 * count; }", "use(count);"),
        (f"struct Tile {{ constexpr static int count = 2; }}; {OTHER} {{ Tile tile; }}", "use(Tile::count);"),
        (f"const static int count[2] = {{1, 2}}; {OTHER} {{ use(count); }}", "use(count);"),
        ("int count;", "++count;"),
        (f"int count; void set() {{ count = 1; }} {OTHER} {{ use(count); }}", ""),
        (f"struct Row; struct Row : Base {{ static int size(); int n; }}; {OTHER} {{ Row row; }}", "Row row;"),
        (f"enum class Kind : int {{ kA }}; static Kind pick() {{ return {{}}; }} {OTHER} {{ pick(); }}", "pick();"),
        ("void launch() { entry(); }", "static int count; ++count;"),
    ],
)
def test_what_no_other_code_writes_is_accepted(declarations, body):
    assert refuse_shared_variables(code_of(declarations, body), "entry") is None
