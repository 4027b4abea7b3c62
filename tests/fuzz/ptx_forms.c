/* Only what the PTX manual defines in full: no division by 0, no estimate, no product that may
 * fuse, and no sight of a NaN's bits.
 *
 * %in, %totals, %cells, %table and %tile hold addresses; the last three are the thread's own. */
#include "fuzz/ptx_forms.h"

/* NOLINTBEGIN(bugprone-suspicious-missing-comma): patterns are joined from parts. */

/* clang-format off */
#define FORMS(name, ...)                                                                           \
    const ptx_forms name = {(const char *const[]){__VA_ARGS__},                                    \
                            COUNT_OF(((const char *const[]){__VA_ARGS__}))}

#define ROUND "<rn|rz|rm|rp>"
#define ROUND_WHOLE "<rni|rzi|rmi|rpi>"
#define ORDER "<eq|ne|lt|le|gt|ge>"
#define FLOAT_ORDER "<eq|ne|lt|le|gt|ge|equ|neu|ltu|leu|gtu|geu|num|nan>"
/* Sets %a to `base` plus the bits of a register that `mask` keeps. */
#define AT(base, mask) "and.b32 %t, $r, " mask "; cvt.u64.u32 %a, %t; add.s64 %a, %a, " base "; "

FORMS(RANDOM_INTEGER_FORMS,
    "?add.s32 $r, $r, #r;",
    "?<add|sub|mul.lo|mul.hi|min|max>.<s|u>32 $r, $r, #r;",
    "?<add|sub>.s32 $r, #r, $r;",
    "?<and|or|xor>.b32 $r, $r, #r;",
    "?xor.b32 $r, $r, $r;",
    "?mov.b32 $r, #r;",
    "?mov.u32 $r, <%tid.x|%ctaid.x|%laneid|%ntid.x|%lanemask_lt>;",
    "?mad.<lo|hi>.<s|u>32 $r, $r, #r, #r;",
    "?<add|sub>.sat.s32 $r, $r, #r;",
    "?mul24.<lo|hi>.<s|u>32 $r, $r, #r;",
    "?sad.<s|u>32 $r, $r, #r, #r;",
    "?<neg.s|abs.s|not.b|cnot.b|popc.b|clz.b|brev.b|bfind.u|bfind.s|bfind.shiftamt.u>32 $r, $r;",
    "?<shl.b|shr.u|shr.s>32 $r, $r, <$s|$s|#r>;",
    "and.b32 %t, $r, <31|63>; ?<shl.b|shr.u|shr.s>32 $r, $r, %t;",
    "?shf.<l|r>.<wrap|clamp>.b32 $r, $r, $r, <$s|$r>;",
    "?bfe.<s|u>32 $r, $r, $s, $s;",
    "and.b32 %t, $r, 63; and.b32 %u, $r, 63; ?<bfe.s32 $r, $r|bfe.u32 $r, $r|bfi.b32 $r, $r, $r>, %t, %u;",
    "?bfi.b32 $r, $r, $r, $s, $s;",
    "?prmt.b32 $r, $r, $r, <$r|0x5410|0x7632|0x8123|0x3b40>;",
    "?lop3.b32 $r, $r, #r, $r, <0x96|0xe8|0xca|0x1e|$s>;",
    "?dp4a.<s|u>32.<s|u>32 $r, $r, $r, $r;",
    "or.b32 %t, $r, 1; ?<div|rem>.u32 $r, $r, %t;",
    "shl.b32 %t, $r, 2; or.b32 %t, %t, 2; ?div.s32 $r, $r, %t;",
    "?<div|rem>.<s|u>32 $r, $r, <3|7|10|16|641|0x7fffffff>;",
    "add.cc.u32 $r, $r, #r; addc.cc.u32 $r, $r, #r; addc.u32 $r, $r, #r;",
    "sub.cc.u32 $r, $r, #r; subc.cc.u32 $r, $r, #r; subc.u32 $r, $r, #r;",
    "mad.lo.cc.u32 $r, $r, #r, $r; madc.hi.cc.u32 $r, $r, $r, $r; addc.u32 $r, $r, 0;",
    "?selp.b32 $r, #r, #r, $p;",
    "?slct.b32.s32 $r, $r, $r, $r;",
    "?set." ORDER ".u32.<s|u>32 $r, $r, #r;",
    "?setp." ORDER ".<s|u>32 $p, $r, #r;",
    "?setp." ORDER ".<and|or|xor>.<s|u>32 $p, $r, #r, <|!>$p;",
    "?<and|or|xor>.pred $p, $p, $p;",
    "?<not|mov>.pred $p, $p;",
    "?cvt.<s32.s8|u32.u8|s32.s16|u32.u16|sat.u32.s32|sat.s32.u32|sat.u8.s32> $r, $r;");

FORMS(RANDOM_WIDE_FORMS,
    "?<add|sub|mul.lo|mul.hi|min|max>.<s|u>64 $l, $l, #l;",
    "?<add|sub>.s64 $l, $l, #l;",
    "?<and|or|xor>.b64 $l, $l, #l;",
    "?<neg.s|abs.s|not.b|brev.b>64 $l, $l;",
    "?<popc.b|clz.b|bfind.u|bfind.s>64 $r, $l;",
    "?mul.wide.<s|u>32 $l, $r, #r;",
    "?mad.wide.<s|u>32 $l, $r, #r, $l;",
    "?mad.<lo|hi>.<s|u>64 $l, $l, #l, $l;",
    "?<shl.b|shr.u|shr.s>64 $l, $l, <$s|32|47|$r>;",
    "and.b32 %t, $r, 63; ?<shl.b|shr.u|shr.s>64 $l, $l, %t;",
    "?bfe.<s|u>64 $l, $l, $s, <$s|40>;",
    "or.b64 %a, $l, 1; ?<div|rem>.u64 $l, $l, %a;",
    "?<div|rem>.<s|u>64 $l, $l, <3|10|4096|0x100000007>;",
    "add.cc.u64 $l, $l, #l; addc.u64 $l, $l, #l;",
    "?cvt.<s64.s32|u64.u32> $l, $r;",
    "?cvt.<u32.u64|sat.s32.s64> $r, $l;",
    "?mov.b64 $l, {$r, $r};",
    "mov.b64 {%t, %u}, $l; ?mov.b32 $r, <%t|%u>;",
    "?selp.b64 $l, #l, #l, $p;",
    "?setp." ORDER ".<s|u>64 $p, $l, #l;",
    "?<add|sub|mul.lo|mul.hi|min|max>.<s|u>16 $h, $h, <$h|$s>;",
    "?<shl.b|shr.u|shr.s>16 $h, $h, $s;",
    "?cvt.u16.u32 $h, $r;",
    "?cvt.<s32.s16|u32.u16> $r, $h;",
    "?mul.wide.<s|u>16 $r, $h, $h;",
    "?mov.b32 $r, {$h, $h};",
    "?setp." ORDER ".<s|u>16 $p, $h, $h;");

FORMS(RANDOM_FLOAT_FORMS,
    "?<add|sub|mul>." ROUND "<||.ftz><|||.sat>.f32 $f, $f, #f;",
    "?<add|sub|mul>.rn.f32 $f, $f, #f;",
    "?fma." ROUND "<||.ftz>.f32 $f, $f, #f, #f;",
    "?<min|max><||.ftz>.f32 $f, $f, #f;",
    "?<neg|abs><||.ftz>.f32 $f, $f;",
    "?<div.rn.f32 $f, $f|sqrt.rn.f32 $f|rcp.rn.f32 $f>, $f;",
    "?cvt." ROUND_WHOLE ".f32.f32 $f, $f;",
    "?cvt." ROUND_WHOLE ".<s|u>32.f32 $r, $f;",
    "?cvt." ROUND ".f32.<s32 $f, $r|u32 $f, $r|s64 $f, $l|u64 $f, $l|f64 $f, $d>;",
    "?mov.b32 $f, $r;",
    "?selp.f32 $f, #f, #f, $p;",
    "?setp." FLOAT_ORDER "<||.ftz>.f32 $p, $f, #f;",
    "testp.<finite|infinite|number|subnormal>.f32 $p, $f;", /* ptxas 13 drops a guard here. */
    "cvt.<rn|rz>.f16.f32 %e, $f; <add|mul>.rn.f16 %e, %e, %e; ?cvt.f32.f16 $f, %e;",
    "?<add|sub|mul>." ROUND ".f64 $d, $d, $d;",
    "?fma." ROUND ".f64 $d, $d, $d, $d;",
    "?<min|max>.f64 $d, $d, $d;",
    "?<neg|abs>.f64 $d, $d;",
    "?cvt.<f64.f32 $d, $f|rn.f64.s32 $d, $r|rn.f64.u64 $d, $l|rz.f64.s64 $d, $l>;",
    "max.f64 %g, $d, 0dFFF0000000000000; ?cvt." ROUND_WHOLE ".<s32.f64 $r|s64.f64 $l|u64.f64 $l>, %g;",
    "?setp." FLOAT_ORDER ".f64 $p, $d, $d;");

/* Each word that threads share has one atomic operation, which commutes, and no old value is used. */
FORMS(RANDOM_MEMORY_FORMS,
    "?st.global.u32 [%cells+<0|4|8|12|16>], $r;",
    "?ld.global<|.nc>.u32 $r, [%in+<0|4|8|12|64>];",
    AT("%in", "1020") "?ld.global<|.nc>.<u32|u8|s8|s16> $r, [%a];",
    AT("%in", "1008") "ld.global.v4.u32 {$r, %t, %u, %v}, [%a]; ?add.s32 $r, $r, <%t|%v>;",
    AT("%in", "1016") "?ld.global.u64 $l, [%a];",
    AT("%cells", "28") "?<st.global.u32 [%a], $r|ld.global.u32 $r, [%a]>;",
    AT("%cells", "31") "?<st.global.u8 [%a], $r|ld.global.s8 $r, [%a]>;",
    "?st.global.v2.u32 [%cells+<0|8|16>], {$r, $r};",
    "?<st.global.u64 [%cells+8], $l|ld.global.u64 $l, [%cells+8]|ld.global.u16 $h, [%cells+10]>;",
    "?atom.global.<add.u|exch.b|min.s|inc.u|dec.u|or.b>32 $r, [%cells+<0|4>], #r;",
    "?atom.global.cas.b32 $r, [%cells+4], $r, #r;",
    AT("%table", "28") "?<st.local.u32 [%a], $r|ld.local.u32 $r, [%a]>;",
    "?<st.local.u32 [%table+4], $r|ld.local.u32 $r, [%table+4]|ld.local.u8 $r, [%table+6]>;",
    "?<st.local.u64 [%table], $l|ld.local.u64 $l, [%table]|st.local.u16 [%table+2], $h>;",
    "and.b32 %t, $r, 12; add.s32 %t, %t, %tile; ?<st.shared.u32 [%t], $r|ld.shared.u32 $r, [%t]>;",
    "?<st.shared.v2.u32 [%tile], {$r, $r}|ld.shared.u32 $r, [%tile+4]|ld.shared.u64 $l, [%tile]>;",
    "?atom.shared.<add.u|exch.b|max.u|xor.b>32 $r, [%tile+4], #r;",
    "cvt.u64.u32 %a, %tile; cvta.shared.u64 %a, %a; cvta.<local.u64 %b, %table|global.u64 %b, %cells>; "
    "selp.b64 %a, %a, %b, $p; ?<st.u32 [%a+4], $r|ld.u32 $r, [%a+4]>;",
    "mov.u64 %b, primes; " AT("%b", "28") "?ld.const.u32 $r, [%a];",
    AT("%totals", "12") "?red.global.add.u32 [%a], #r;",
    "?red.global.<xor.b32 [%totals+16]|max.s32 [%totals+20]|min.u32 [%totals+24]>, $r;",
    "?atom.global.<add.u64 %a, [%totals+32]|max.u64 %a, [%totals+40]>, $l;");

FORMS(RANDOM_TESTS,
    "mov.pred %q, $p;",
    "setp." ORDER ".<s|u>32 %q, $r, $r;",
    "and.b32 %t, $r, <1|3|4|6>; setp.<eq|ne>.u32 %q, %t, 0;",
    "mov.u32 %t, %tid.x; setp.<lt|ge>.u32 %q, %t, $s;",
    "mov.u32 %t, %ctaid.x; setp.<eq|ne>.u32 %q, %t, 0;");

FORMS(RANDOM_MEETING_FORMS,
    "bar.sync 0; and.b32 %t, $r, 508; mov.u32 %u, tiles; add.s32 %t, %t, %u; "
    "ld.shared.u32 $r, [%t]; bar.sync 0;",
    "bar.red.<popc.u32 $r|and.pred $p|or.pred $p>, 0, $p;",
    "bar.warp.sync -1;",
    "shfl.sync.<down|bfly|idx>.b32 $r, $r, <$s|$k|$r>, <31|0x181f>, -1;",
    "shfl.sync.up.b32 $r, $r, $k, <0|0x1800>, -1;",
    "vote.sync.<all|any|uni>.pred $p, <|!>$p, -1;",
    "vote.sync.ballot.b32 $r, $p, -1;",
    "redux.sync.<add.u|min.s|max.u|xor.b>32 $r, $r, -1;",
    "and.b32 %t, $r, 3; match.any.sync.b32 $r, %t, -1;",
    "mov.pred %q, $p; vote.sync.ballot.b32 %t, %q, -1; { @!%q bra past; "
    "<redux.sync.add.u32 $r, $r, %t|vote.sync.ballot.b32 $r, $p, %t|"
    "bfind.u32 %u, %t; shfl.sync.idx.b32 $r, $r, %u, 31, %t>; past: }");
/* NOLINTEND(bugprone-suspicious-missing-comma) */
