/* Programs that must be refused, and where; and near misses that must be accepted. A "$" marks the
 * place of the error. */
#include "support/wgsl.h"

#define KERNEL(body)                                                                               \
    "\n@compute @workgroup_size(64) fn main(@builtin(local_invocation_index) lid: u32,"            \
    " @builtin(workgroup_id) group: vec3u) {\n" body "\n}"
#define STORAGE "@group(0) @binding(0) var<storage, read_write> "
#define READ_ONLY "@group(0) @binding(1) var<storage> "

typedef struct refusal {
    const char *source, *cause;
} refusal;

static void expect_refusal(refusal r, keel_status status) {
    arena mem = {0};
    const char *mark = strchr(r.source, '$');
    assert_non_null(mark);
    unsigned line = 1, column = 1;
    for (const char *next = r.source; next < mark; next++) {
        line += *next == '\n';
        column = *next == '\n' ? 1 : column + ((*next & 0xc0) != 0x80);
    }
    const char *source = arena_printf(&mem, "%.*s%s", (int)(mark - r.source), r.source, mark + 1);
    const char *place = arena_printf(&mem, "test.wgsl:%u:%u: error: ", line, column);

    keel_error err = {.message = "no error"};
    if (test_compile_wgsl(&mem, source, NULL, NULL, &err) != status ||
        strstr(err.message, place) != err.message || !strstr(err.message, r.cause))
        fail_msg("%s\nshould give \"%s\" and \"%s\", not:\n%s", r.source, place, r.cause,
                 err.message);
    arena_free(&mem);
}

#define EXPECT_REFUSALS(status, ...)                                                               \
    do {                                                                                           \
        static const refusal ROWS[] = {__VA_ARGS__};                                               \
        for (size_t i = 0; i < COUNT_OF(ROWS); i++)                                                \
            expect_refusal(ROWS[i], status);                                                       \
    } while (0)

static void expect_accepted(const char *const *sources, size_t count) {
    for (size_t i = 0; i < count; i++) {
        arena mem = {0};
        keel_error err;
        if (test_compile_wgsl(&mem, sources[i], NULL, NULL, &err) != KEEL_OK)
            fail_msg("%s\n%s", sources[i], err.message);
        arena_free(&mem);
    }
}

TEST(the_message_shows_the_line_and_a_caret) {
    arena mem = {0};
    keel_error err;
    test_compile_wgsl(&mem, "\xef\xbb\xbf// one\r\nconst \xce\xb1 = 1 + nothing;\r\n", NULL, NULL,
                      &err);
    assert_string_equal(err.message, "test.wgsl:2:15: error: unknown name 'nothing'\n"
                                     "const \xce\xb1 = 1 + nothing;\n"
                                     "              ^");
    arena_free(&mem);
}

/* clang-format off */
TEST(bad_tokens) {
    EXPECT_REFUSALS(KEEL_BAD_INPUT,
        {"const a = 1; $/* /* */", "never ends"},
        {"const a = $#1;", "unexpected character '#'"},
        {"const a = $\xe2\x80\x9c;", "U+201C"},
        {"const a$\xff = 1;", "UTF-8"},
        {"// $\xc0\x80", "UTF-8"},
        {"const a$\xe2\x80", "UTF-8"},
        {"const a = $012;", "not a valid number"},
        {"const a = $0x;", "not a valid number"},
        {"const a = $1e;", "not a valid number"},
        {"const a = $1.0u;", "not a valid number"},
        {"const a = $1u32;", "not a valid number"},
        {"const a = $2147483648i;", "does not fit in i32"},
        {"const a = $0x100000000u;", "does not fit in u32"},
        {"const a = $9223372036854775808;", "does not fit"},
        {"const a = $18446744073709551616lu;", "does not fit in u64"},
        {"const a = $1e39f;", "does not fit in f32"},
        {"const a = $1e309;", "does not fit"},
        {"const a = $0x1.000001p0f;", "does not fit in f32"},
        {"enable f16; const a = $65520h;", "does not fit in f16"},
        {"const $target = 1;", "reserved word"},
        {"const $__a = 1;", "two underscores"},
        {"const $_ = 1;", "expected a name"});
}

TEST(bad_syntax) {
    EXPECT_REFUSALS(KEEL_BAD_INPUT,
        {"const a = 1$", "expected ';', found the end of the file"},
        {"fn f() {$", "expected '}'"},
        {"$let a = 1;", "use 'const'"},
        {"const a = 1; $enable f16;", "before every declaration"},
        {"struct S {$}", "expected a name"},
        {"struct S { a: u32$; }", "expected ',' or '}'"},
        {"var<private> a$;", "a type"},
        {"const a = 1 & 2 $| 3;", "mixing '&' and '|'"},
        {"const a = 1 << 2 $+ 3;", "mixing '<<' and '+'"},
        {"const a = 1 + 2 $<< 3;", "mixing '+' and '<<'"},
        {"const a = 1 < 2 $== true;", "mixing '<' and '=='"},
        {"const a = true && true $|| true;", "mixing '&&' and '||'"},
        {"@$colour fn f() {}", "unknown attribute"},
        {"@$group(0) fn f() {}", "not allowed here"},
        {"@compute @$compute fn f() {}", "given twice"},
        {"@$workgroup_size(1, 1, 1, 1) fn f() {}", "cannot take 4"},
        {"diagnostic($loud, a);", "severity"},
        {"diagnostic(off, a); diagnostic($info, a);", "another severity"},
        {KERNEL("if lid > 0 $return;"), "expected '{'"},
        {KERNEL("lid $+ 1;"), "expected '='"},
        {KERNEL("$-lid;"), "expected a statement"});
}

TEST(bad_jumps) {
    EXPECT_REFUSALS(KEEL_BAD_INPUT,
        {KERNEL("$break;"), "inside a loop or a switch"},
        {KERNEL("switch 1 { default { $continue; } }"), "inside the body of a loop"},
        {KERNEL("loop { continuing { $break; } }"), "only 'break if'"},
        {KERNEL("loop { break; continuing { $continue; } }"), "inside the body of a loop"},
        {KERNEL("loop { continuing { loop { $return; } } }"), "not allowed in a continuing"},
        {KERNEL("loop { $break if true; }"), "last statement"},
        {KERNEL("loop { continue; let a = true; continuing { break if $a; } }"), "skips"},
        {KERNEL("$loop { switch 1 { default { break; } } }"), "no way out"},
        {KERNEL("$switch 1 { case 1 {} }"), "needs a default"},
        {KERNEL("switch 1 { default {} case 1, $default {} }"), "already has a default"},
        {KERNEL("switch lid { case 1, $1u {} default {} }"), "already has a case 1"},
        {KERNEL("switch lid { case $1i {} default {} }"), "expected u32"},
        {KERNEL("switch lid { case $lid {} default {} }"), "not a constant"},
        {KERNEL("switch $1.0 { default {} }"), "expected an integer"},
        {KERNEL("$return 1;"), "returns no value"},
        {KERNEL("$discard;"), "fragment"},
        {"fn f() -> u32 { $return; }", "returns u32"},
        {"fn f(a: bool) -> u32 { if a { return 1; } $}", "without returning"},
        {"fn f() -> u32 { while true { return 1; } $}", "without returning"});
}

TEST(bad_names) {
    EXPECT_REFUSALS(KEEL_BAD_INPUT,
        {"const a = 1;\nfn $a() {}", "already declared, at test.wgsl:1"},
        {"fn f(a: u32) { let $a = 1; }", "already declared"},
        {"struct S { a: u32, $a: u32 }", "already has a member"},
        {"const a = b; const b = $a;", "depends on itself"},
        {"fn f() { $f(); }", "no recursion"},
        {"struct S { a: array<$S, 2> }", "depends on itself"},
        {"alias A = $float;", "unknown type 'float'"},
        {"const a = 1; alias A = $a;", "not a type"},
        {"const a = $f32;", "not a value"},
        {"const storage = 1; @group(0) @binding(0) var<$storage> a: u32;", "address space"},
        {KERNEL("{ let a = 1; } _ = $a;"), "unknown name 'a'"},
        {KERNEL("let a = $a;"), "unknown name 'a'"},
        {KERNEL("_ = $sqr(1.0);"), "unknown function"},
        {KERNEL("_ = $__find_msb(1u);"), "unknown function"},
        {KERNEL("let min = 1; _ = $min(1, 2);"), "not a function"});
}

TEST(bad_types_and_variables) {
    EXPECT_REFUSALS(KEEL_BAD_INPUT,
        {"alias A = $vec3;", "takes 1 template argument"},
        {"alias A = mat2x2<$i32>;", "cannot hold i32"},
        {"alias A = atomic<$bool>;", "cannot hold bool"},
        {"alias A = $vec2h;", "enable f16"},
        {"const a = $1h;", "enable f16"},
        {"alias A = array<u32, $0>;", "at least 1"},
        {"alias A = array<u32, $1.5>;", "expected an integer"},
        {"alias A = array<array<u32>, $2>;", "cannot be part"},
        {"alias A = buffer<$6>;", "multiple of 4"},
        {"struct S { a: array<u32>, $b: u32 }", "follow a runtime-sized"},
        {"struct S { a: array<u32> } struct T { $s: S }", "cannot be part"},
        {"struct S { @$align(12) a: u32 }", "power of two"},
        {"struct S { @$align(8) a: vec3f }", "at least 16"},
        {"struct S { @$size(8) a: vec3f }", "at least 12"},
        {"var $a: u32;", "address space"},
        {"var<storage> $a: u32;", "needs @group and @binding"},
        {"@group(0) @binding($-1) var<storage> a: u32;", "between 0 and"},
        {"var<workgroup> $a = 1;", "initial value"},
        {"var<private, $read> a: u32;", "access mode"},
        {"@group(0) @binding(0) var<storage, $write> a: u32;", "access mode"},
        {"@group(0) @binding(0) var<uniform> $a: array<u32>;", "runtime-sized"},
        {STORAGE "$a: bool;", "cannot share a bool"},
        {"var<private> $a: atomic<u32>;", "atomics need"},
        {"override n = 4; var<private> $a: array<u32, n>;", "sized by an override"},
        {"override $a = vec2(1);", "must be a scalar"},
        {"override a = 1; const b = $a;", "depends on an override"},
        {"@id(1) override a = 1; @$id(1) override b = 1;", "another override"},
        {"var<private> a = 1; var<private> b = $a;", "not a constant"},
        {"fn f() -> u32 { return 1; } const a = $f();", "not a constant"},
        {"fn f($a: atomic<u32>) {}", "pass a pointer"},
        {"fn f() -> $ptr<private, u32> { loop { return; } }", "cannot return"},
        {KERNEL("var<private> $a: u32;"), "outside functions"},
        {KERNEL("var a = 1; var $p = &a;"), "pointer cannot be stored"},
        {KERNEL("const a = $lid;"), "not a constant"});
}

TEST(bad_expressions) {
    EXPECT_REFUSALS(KEEL_BAD_INPUT,
        {KERNEL("let a: f32 = $lid;"), "expected f32, found u32"},
        {KERNEL("let a: u32 = $1.0;"), "expected u32, found abstract-float"},
        {KERNEL("var a = 0.0; a $+= f64(1);"), "no operator '+' for f32 and f64"},
        {KERNEL("_ = lid $+ 1i;"), "no operator '+' for u32 and i32"},
        {KERNEL("_ = $-lid;"), "no operator '-' for u32"},
        {KERNEL("_ = group $& 1;"), "no operator '&'"},
        {KERNEL("_ = group $< 1;"), "no operator '<'"},
        {KERNEL("_ = group $+ group.xy;"), "no operator '+'"},
        {KERNEL("_ = lid $<< 1i;"), "no operator '<<'"},
        {KERNEL("_ = true $^ true;"), "no operator '^'"},
        {KERNEL("_ = mat2x3f() $* vec3f();"), "no operator '*'"},
        {KERNEL("_ = mat2x2f() $/ 2;"), "no operator '/'"},
        {KERNEL("if $lid {}"), "expected bool"},
        {KERNEL("_ = $group > group && true;"), "expected bool"},
        {KERNEL("_ = group.$w;"), "no component 'w'"},
        {KERNEL("_ = group.$xg;"), "no component 'xg'"},
        {KERNEL("_ = group.$xxxxx;"), "no component"},
        {KERNEL("_ = lid.$x;"), "no member 'x'"},
        {KERNEL("_ = lid$[0];"), "cannot be indexed"},
        {KERNEL("_ = group[$3];"), "out of bounds"},
        {KERNEL("_ = group[$1.0];"), "expected an integer"},
        {KERNEL("_ = $vec3(1, 2);"), "cannot be made from"},
        {KERNEL("_ = vec2f($lid);"), "expected f32"},
        {KERNEL("_ = $array<u32, 2>(1);"), "made from 2 values"},
        {KERNEL("_ = $array<u32>();"), "no values"},
        {KERNEL("_ = $sqrt(lid);"), "'sqrt' cannot be called with (u32)"},
        {KERNEL("_ = $dot(1.0, 1.0);"), "cannot be called"},
        {KERNEL("_ = $determinant(mat2x3f());"), "cannot be called"},
        {KERNEL("_ = $bitcast<f64>(lid);"), "bitcast cannot make f64 from u32"},
        {KERNEL("_ = subgroupBroadcast(1u, $lid);"), "constant lane"},
        {KERNEL("_ = quadBroadcast(1u, $4);"), "between 0 and 3"},
        {KERNEL("_ = $workgroupBarrier();"), "gives no value"},
        {KERNEL("$min(1, 2);"), "must be used"},
        {"@must_use fn f() -> u32 { return 1; }" KERNEL("$f();"), "must be used"},
        {"fn f(a: u32) {}" KERNEL("$f();"), "takes 1 argument, not 0"});
}

TEST(bad_constants) {
    EXPECT_REFUSALS(KEEL_BAD_INPUT,
        {"const_assert $1 > 2;", "const_assert is false"},
        {"const a = 9223372036854775807 $+ 1;", "overflows"},
        {"const a = 4294967296 $* 4294967296;", "overflows"},
        {"const a = $-(-9223372036854775807 - 1);", "overflows"},
        {"const a = i32(-2147483648) $/ -1;", "overflows i32"},
        {"const a = 1i $<< 31;", "overflows i32"},
        {"const a = 1 $<< 64;", "overflows"},
        {"const a: u32 = $-1;", "-1 does not fit in u32"},
        {"const a = $u32(-1);", "does not fit"},
        {"const a: f32 = $1e39;", "not a finite f32"},
        {"const a = 1.0 $/ 0.0;", "not a finite"},
        {"const a = $sqrt(-1.0);", "not a finite"},
        {"const a = $log(0f);", "not a finite f32"},
        {"const a = $normalize(vec2());", "not a finite"},
        {"const a = $pack2x16float(vec2(1e5));", "not a finite f16"},
        {"const a = $bitcast<f32>(0x7f800000u);", "must be finite"},
        {KERNEL("let a = $2147483648;"), "does not fit in i32"},
        {KERNEL("_ = lid $/ 0;"), "division by zero"},
        {KERNEL("_ = group $% vec3(1, 0, 1);"), "division by zero"},
        {KERNEL("_ = lid $>> 32;"), "shifted by 32"},
        {KERNEL("_ = $clamp(lid, 2, 1);"), "low bound"},
        {KERNEL("_ = $smoothstep(1, 1, f32(lid));"), "edges are equal"},
        {KERNEL("_ = $extractBits(lid, 30, 3);"), "at most 32"},
        {KERNEL("_ = $ldexp(f32(lid), 129);"), "at most 128"},
        {"override n = 0u;" KERNEL("_ = lid $/ n;"), "division by zero"});
}

TEST(bad_memory_use) {
    EXPECT_REFUSALS(KEEL_BAD_INPUT,
        {KERNEL("let a = 1; $a = 2;"), "declare it with 'var'"},
        {KERNEL("var a = 1; let p = &a; $p = 2;"), "write '*'"},
        {KERNEL("$group.x = 2;"), "can be assigned to"},
        {KERNEL("var a = vec2(1); $a.xx = a;"), "component twice"},
        {KERNEL("var a = 1.0; $a++;"), "expected an integer"},
        {KERNEL("_ = $&lid;"), "has an address"},
        {KERNEL("var a = vec2(1); _ = $&a.x;"), "no address"},
        {KERNEL("var a = vec2(1); _ = $&a[lid];"), "no address"},
        {KERNEL("_ = $*lid;"), "no operator '*'"},
        {READ_ONLY "a: u32;" KERNEL("$a = 1;"), "'a' is read-only"},
        {READ_ONLY "a: atomic<u32>;" KERNEL("atomicAdd($&a, 1);"), "'a' is read-only"},
        {STORAGE "a: atomic<u32>;" KERNEL("$a = 1;"), "use atomicStore"},
        {STORAGE "a: atomic<u32>;" KERNEL("let b = $a;"), "use atomicLoad"},
        {STORAGE "a: u32;" KERNEL("$atomicAdd(&a, 1);"), "cannot be called"},
        {STORAGE "a: atomic<f32>;" KERNEL("$atomicOr(&a, 1);"), "cannot be called"},
        {STORAGE "a: array<u32>;" KERNEL("_ = a[$-1];"), "out of bounds"},
        {STORAGE "a: array<u32, 2>;" KERNEL("_ = arrayLength($&a);"), "runtime-sized"},
        {STORAGE "a: u32;" KERNEL("_ = workgroupUniformLoad($&a);"), "workgroup memory"},
        {STORAGE "a: buffer;" KERNEL("_ = bufferView<vec4u>(&a, $4);"), "multiple of 16"},
        {STORAGE "a: buffer<16>;" KERNEL("_ = $bufferView<u32>(&a, 16);"), "does not fit"},
        {STORAGE "a: u32; fn f(p: ptr<storage, u32>) {}" KERNEL("f($&a);"), "expected ptr"},
        {"fn f(p: ptr<function, i32>, q: ptr<function, i32>) { *p = *q; }"
         KERNEL("var a = 1; f(&a, $&a);"), "aliasing"},
        {"var<private> a = 1; fn g() { a = 2; } fn f(p: ptr<private, i32>) { g(); let b = *p; }"
         KERNEL("f($&a);"), "aliasing"});
}

TEST(bad_entry_points) {
    EXPECT_REFUSALS(KEEL_BAD_INPUT,
        {"@compute fn $f() {}", "needs a @workgroup_size"},
        {"@$workgroup_size(1) fn f() {}", "needs @compute"},
        {"@compute @workgroup_size($0) fn f() {}", "at least 1"},
        {"@compute @workgroup_size(1) fn f() -> $u32 { return 1; }", "returns no value"},
        {"@compute @workgroup_size(1) fn f($a: u32) {}", "needs the @builtin"},
        {"@compute @workgroup_size(1) fn f(@builtin(position) $a: vec4f) {}", "compute input"},
        {"@compute @workgroup_size(1) fn f(@builtin(workgroup_id) $a: u32) {}", "vec3<u32>"},
        {"struct S { @builtin(subgroup_id) a: u32, @builtin(subgroup_id) $b: u32 }"
         "@compute @workgroup_size(1) fn f(s: S) {}", "given twice"},
        {"override $n: u32;" KERNEL("_ = n;"), "no default"},
        {KERNEL("") "fn f() { $main(1, vec3u()); }", "cannot be called"},
        {STORAGE "a: u32;" STORAGE "$b: u32;" KERNEL("a = b;"), "same binding"},
        {"var<immediate> a: u32; var<push_constant> $b: u32;" KERNEL("_ = a + b;"), "only one"},
        {KERNEL("_ = $dpdx(1.0);"), "fragment"});
}

TEST(features_that_keel_lacks) {
    EXPECT_REFUSALS(KEEL_UNSUPPORTED,
        {"enable $ray_tracing;", "'ray_tracing' is not supported"},
        {"requires $time_travel;", "'time_travel' is not supported"},
        {"@group(0) @binding(0) var t: texture_2d<f32>; fn f() { _ = $t; }" KERNEL("f();"),
         "textures"},
        {"@compute @workgroup_size(64, $32) fn f() {}", "at most 1024"},
        {"@compute @workgroup_size(64) @subgroup_size($64) fn f() {}", "only subgroup size"},
        {KERNEL("var $a: array<u32, 1000000>;"), "limit"});
}

#define BARRIER "workgroupBarrier();"
#define SYNC "fn sync(when: bool) { if when { workgroupBarrier(); } }"

TEST(barriers_in_flow_that_may_differ) {
    EXPECT_REFUSALS(KEEL_BAD_INPUT,
        {KERNEL("if lid > 0 { $" BARRIER "}"), "depends on 'lid'"},
        {KERNEL("if lid > 0 { return; } $" BARRIER), "'lid'"},
        {KERNEL("if group.x > 0 {} else if lid > 0 {} else { $storageBarrier(); }"), "'lid'"},
        {KERNEL("switch lid { case 1 {} default { $" BARRIER "} }"), "'lid'"},
        {KERNEL("for (var i = lid; i < 4; i++) { $" BARRIER "}"), "'lid'"},
        {KERNEL("loop { $" BARRIER "if lid > 0 { break; } }"), "'lid'"},
        {KERNEL("loop { $" BARRIER "continuing { break if lid > 0; } }"), "'lid'"},
        {KERNEL("while true { if lid > 0 { return; } } $" BARRIER), "'lid'"},
        {KERNEL("var a = 0u; while true { if a > 0 { $" BARRIER "} a = lid; }"), "'lid'"},
        {KERNEL("var a = 0; if lid > 0 { a = 1; } if a > 0 { $" BARRIER "}"), "'lid'"},
        {KERNEL("var a = lid; if group.x > 0 { a = 1; } if a > 0 { $" BARRIER "}"), "'lid'"},
        {KERNEL("var a = 0u; loop { a = lid; if group.x > 0 { break; } a = 0; break; }"
                "if a > 0 { $" BARRIER "}"), "'lid'"},
        {KERNEL("var a = 0u; for (var i = 0; i < 2; i++) { if a > 0 { $" BARRIER "}"
                "a = lid; if group.x > 0 { continue; } a = 0; }"), "'lid'"},
        {KERNEL("var a = vec2(lid); a.x = 0; if a.x > 0 { $" BARRIER "}"), "'lid'"},
        {KERNEL("var a = 0u; let p = &a; *p = lid; if a > 0 { $" BARRIER "}"), "'lid'"},
        {KERNEL("if subgroupAny(true) { $" BARRIER "}"), "'subgroupAny'"},
        {STORAGE "a: u32;" KERNEL("if a > 0 { $" BARRIER "}"), "'a'"},
        {"var<workgroup> a: array<u32, 64>;"
         KERNEL("_ = $workgroupUniformLoad(&a[lid]);"), "'lid'"},
        {SYNC KERNEL("sync(true); $sync(lid > 0);"), "'sync' holds a barrier"},
        {"fn f() -> bool {" BARRIER "return true; }" KERNEL("_ = lid > 0 && $f();"), "'lid'"},
        {SYNC "fn same(a: u32) -> u32 { return a; }" KERNEL("$sync(same(lid) > 0);"), "'lid'"},
        {SYNC "fn put(p: ptr<function, u32>, a: u32) { *p = a; }"
         KERNEL("var a = 0u; put(&a, lid); $sync(a > 0);"), "'lid'"},
        {"fn f(p: ptr<function, u32>) { if *p > 0 {" BARRIER "} }"
         KERNEL("var a = lid; $f(&a);"), "'lid'"});
}

TEST(barriers_in_uniform_flow) {
    static const char *const SOURCES[] = {
        KERNEL("if lid > 0 { _ = 1; }" BARRIER),
        KERNEL("if group.x > 0 { return; }" BARRIER),
        KERNEL("for (var i = lid; i < 4; i++) { if i == 2 { break; } }" BARRIER),
        KERNEL("for (var i = 32u; i > 0; i /= 2) { if lid < i { _ = 1; }" BARRIER "}"),
        KERNEL("switch lid { case 1 { break; } default {} }" BARRIER),
        KERNEL("var a = lid; a = 1; if a > 0 {" BARRIER "}"),
        KERNEL("var a = lid; if group.x > 0 { a = 1; } else { a = 2; } if a > 0 {" BARRIER "}"),
        KERNEL("var a = 0u; if group.x > 0 { a = lid; return; } if a > 0 {" BARRIER "}"),
        KERNEL("var a = 0u; if group.x > 0 { a = lid; } else if a > 0 {" BARRIER "}"),
        KERNEL("return; if lid > 0 {" BARRIER "}"),
        KERNEL("if lid > 0 { _ = subgroupAdd(1); }"),
        READ_ONLY "a: u32;" KERNEL("if a > 0 {" BARRIER "}"),
        STORAGE "a: array<u32>;" KERNEL("if arrayLength(&a) > 1 {" BARRIER "}"),
        "var<workgroup> a: u32;" KERNEL("if workgroupUniformLoad(&a) > 0 {" BARRIER "}"),
        SYNC "fn first(a: u32, b: u32) -> u32 { return a; }" KERNEL("sync(first(1, lid) > 0);"),
        SYNC "fn clear(p: ptr<function, u32>) { *p = 0; }"
        KERNEL("var a = lid; clear(&a); sync(a > 0);"),
    };
    expect_accepted(SOURCES, COUNT_OF(SOURCES));
}

TEST(unusual_but_valid) {
    static const char *const SOURCES[] = {
        "",
        "/* /* nested */ */ const \xce\x94t = 1;\xe2\x80\xa8// no line end",
        "enable f16, subgroups, f64,; requires pointer_composite_access; diagnostic(off, a.b,);;",
        "alias A=array<vec2<u32>,(4>>1)>;const a:array<u32,1>=array(1);const b=a[0]<2||a[0]>1;",
        "const a = 1--1; const b = --1; const_assert a == 2 && b == 1;",
        "struct vec3f { f32: u32 } fn min(u32: vec3f) -> u32 { return u32.f32; }",
        "const_assert !(false && 1 / 0 == 0) && (true || sqrt(-1.0) > 0);",
        "override unset: u32; fn unused() { _ = 1 / (unset - unset); }" KERNEL(""),
        "@group(0) @binding(0) var t: texture_2d<f32>; @group(0) @binding(1) var s: sampler;"
        "fn shade(p: vec2f) -> vec4f { if p.x < 0 { discard; } return textureSample(t, s, p); }"
        "@fragment fn f(@location(0) p: vec2f) -> @location(0) vec4f { return shade(p); }"
        KERNEL(""),
        KERNEL("let a = 1; { let a = a + 1; } for (var a = a; a < 2; a++) { let a = 1.0; }"),
        KERNEL("@diagnostic(off, x) switch lid @diagnostic(off, x) { case 1, default, 2,: {} }"),
        KERNEL("loop { break; let a = 1; continuing { _ = a; } } return; var b = lid;"),
        KERNEL("var a = 1; (*&a)++; (a) = *&*&a;"),
        KERNEL("let zero = 0u; _ = lid / zero; _ = array(1, 2)[zero + 5];"),
        "fn f(a: bool) -> u32 { loop { if a { return 1; } } }" KERNEL("f(true);"),
        "fn f(p: ptr<function, i32>, q: ptr<function, i32>) -> i32 { return *p + *q; }"
        KERNEL("var a = 1; f(&a, &a);"),
    };
    expect_accepted(SOURCES, COUNT_OF(SOURCES));
}

TEST(what_naga_or_tint_accepts_beyond_the_specification) {
    static const char *const SOURCES[] = {
        KERNEL("let inf = bitcast<f32>(0x7f800000u); let nan = f64(0) / f64(0);"),
        KERNEL("subgroupBallot(); subgroupBarrier();"),
        READ_ONLY "a: atomic<u32>;" KERNEL("_ = atomicLoad(&a);"),
        "const_assert bitcast<u32>(-2147483648) == 0x80000000;",
        "fn unused() { loop {} } @compute @workgroup_size(2u, 3i) fn f() {}",
    };
    expect_accepted(SOURCES, COUNT_OF(SOURCES));
}
/* clang-format on */

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_message_shows_the_line_and_a_caret),
        cmocka_unit_test(bad_tokens),
        cmocka_unit_test(bad_syntax),
        cmocka_unit_test(bad_jumps),
        cmocka_unit_test(bad_names),
        cmocka_unit_test(bad_types_and_variables),
        cmocka_unit_test(bad_expressions),
        cmocka_unit_test(bad_constants),
        cmocka_unit_test(bad_memory_use),
        cmocka_unit_test(bad_entry_points),
        cmocka_unit_test(features_that_keel_lacks),
        cmocka_unit_test(barriers_in_flow_that_may_differ),
        cmocka_unit_test(barriers_in_uniform_flow),
        cmocka_unit_test(unusual_but_valid),
        cmocka_unit_test(what_naga_or_tint_accepts_beyond_the_specification),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
