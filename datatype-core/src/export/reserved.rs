//! The names that each language, its usual headers and our own generated code have taken.

use std::collections::HashSet;
use std::sync::LazyLock;

/// What the headers listed in tests.rs take under `_GNU_SOURCE`. Whole families such as `E*` and
/// `M_*` are not reserved, since that would rename `Energy` and `M_Up` too.
static LIBC_MACROS: LazyLock<HashSet<&str>> =
    LazyLock::new(|| include_str!("libc_macros.txt").split_whitespace().collect());
static LIBC_GLOBALS: LazyLock<HashSet<&str>> =
    LazyLock::new(|| include_str!("libc_globals.txt").split_whitespace().collect());

/// What one kind of name may look like in one language.
pub(super) struct Rules {
    /// Whether a character other than an ASCII letter, digit or `_` may stay.
    pub(super) keeps: fn(char) -> bool,
    /// Whether a name starts in a way that is illegal or belongs to someone else.
    pub(super) bad_start: fn(&str) -> bool,
    pub(super) reserved: fn(&str) -> bool,
    pub(super) ignores_case: bool,
    pub(super) longest: usize,
}

pub(super) const C_MEMBER: Rules = Rules {
    keeps: |_| false,
    bad_start: |name| {
        let second = name.chars().nth(1).unwrap_or('a');
        starts_with_digit(name)
            || (name.starts_with('_') && (second == '_' || second.is_ascii_uppercase()))
            || has_prefix(C_LIBRARY_PREFIXES, name)
    },
    reserved: |name| {
        lists(C_KEYWORDS, name)
            || lists(C_MACROS, name)
            || LIBC_MACROS.contains(name)
            || is_c_limit(name)
    },
    ignores_case: false,
    longest: usize::MAX,
};

pub(super) const C_GLOBAL: Rules = Rules {
    bad_start: |name| name.starts_with('_') || (C_MEMBER.bad_start)(name),
    reserved: |name| {
        (C_MEMBER.reserved)(name)
            || lists(C_GLOBALS, name)
            || LIBC_GLOBALS.contains(name)
            || name.ends_with("_t")
    },
    ..C_MEMBER
};

/// Fortran reserves no words, and each derived type is a scope of its own.
pub(super) const FORTRAN_MEMBER: Rules = Rules {
    keeps: |_| false,
    bad_start: |name| !name.starts_with(|first: char| first.is_ascii_alphabetic()),
    reserved: |_| false,
    ignores_case: true,
    longest: 63,
};

pub(super) const FORTRAN_GLOBAL: Rules = Rules {
    bad_start: |name| {
        (FORTRAN_MEMBER.bad_start)(name) || has_prefix("mpi_ pmpi_ mpix_ ompi_", name)
    },
    reserved: |name| lists(FORTRAN_GLOBALS, name) || lists(ISO_C_BINDING, name),
    ..FORTRAN_MEMBER
};

/// Field names are strings, so they only have to differ.
pub(super) const PYTHON_MEMBER: Rules = Rules {
    keeps: |_| true,
    bad_start: str::is_empty,
    reserved: |_| false,
    ignores_case: false,
    longest: usize::MAX,
};

pub(super) const PYTHON_GLOBAL: Rules = Rules {
    // Python normalises identifiers, which could make two names one. It leaves these letters of
    // the Latin, Greek, Cyrillic, Japanese, Chinese and Korean scripts alone.
    keeps: |character| {
        matches!(character,
            'À'..='Ö' | 'Ø'..='ö' | 'ø'..='ı' | 'Ł'..='ň' | 'Ŋ'..='ž' | 'Α'..='Ρ' | 'Σ'..='ώ'
            | 'Ѐ'..='ҁ' | 'ぁ'..='ゖ' | 'ァ'..='ヺ' | '一'..='龥' | '가'..='힣')
    },
    bad_start: |name| starts_with_digit(name) || name.starts_with("__"),
    reserved: |name| lists(PYTHON_GLOBALS, name),
    ..PYTHON_MEMBER
};

fn lists(words: &str, name: &str) -> bool {
    words.split_whitespace().any(|word| word == name)
}

fn has_prefix(prefixes: &str, name: &str) -> bool {
    prefixes.split_whitespace().any(|prefix| name.starts_with(prefix))
}

/// Also true of the empty name.
fn starts_with_digit(name: &str) -> bool {
    name.chars().next().is_none_or(|first| first.is_ascii_digit())
}

/// Such as `INT_LEAST8_MAX` and `DBL_EPSILON`.
fn is_c_limit(name: &str) -> bool {
    !name.contains(|character: char| character.is_ascii_lowercase())
        && name.rsplit_once('_').is_some_and(|(_, last)| lists("MAX MIN WIDTH EPSILON", last))
}

const C_LIBRARY_PREFIXES: &str = "MPI_ PMPI_ MPIX_ PMPIX_ I_MPI_ MPIO_ PMPIO_ MPIIMPL_ MPIR_ \
    MPIU_ MPIF_ QMPI_ QMPIX_ MPICH OMPI_ OPAL_ ROMIO_ HAVE_MPI PLATFORM_ THIS_FUNCTION_ \
    THIS_SYMBOL_ IMPI_ mpi_datatype_ ompi_";

/// Of C23, C++23 and GNU C.
const C_KEYWORDS: &str = "alignas alignof and and_eq asm auto bitand bitor bool break case catch \
    char char8_t char16_t char32_t class co_await co_return co_yield compl concept const \
    const_cast consteval constexpr constinit continue decltype default delete do double \
    dynamic_cast else enum explicit export extern false float for friend goto if inline int long \
    mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public \
    register reinterpret_cast requires restrict return short signed sizeof static static_assert \
    static_cast struct switch template this thread_local throw true try typedef typeid typename \
    typeof typeof_unqual union unsigned using virtual void volatile wchar_t while xor xor_eq \
    int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t";

/// Of compilers, build systems and `mpi.h`.
const C_MACROS: &str = "assert i386 imaginary offsetof DEBUG MPICH NDEBUG NO_TAGS_WITH_MODIFIERS \
    OPEN_MPI HAVE_DOUBLE__COMPLEX HAVE_FLOAT__COMPLEX HAVE_LONG_DOUBLE__COMPLEX SIZEOF_VOID_P";

/// Our functions' variables, then the program's and C++'s own names.
const C_GLOBALS: &str = "counts datatype fields offsets parts types MPI PMPI main std";

const ISO_C_BINDING: &str = "c_associated c_bool c_char c_double c_double_complex \
    c_f_pointer c_float c_float_complex c_funloc c_funptr c_int c_int8_t c_int16_t c_int32_t \
    c_int64_t c_intptr_t c_loc c_long c_null_char c_null_ptr c_ptr c_short c_size_t c_sizeof \
    c_alert c_backspace c_carriage_return c_f_procpointer c_float128 c_float128_complex \
    c_form_feed c_horizontal_tab c_int128_t c_int_fast8_t c_int_fast16_t c_int_fast32_t \
    c_int_fast64_t c_int_least8_t c_int_least16_t c_int_least32_t c_int_least64_t c_intmax_t \
    c_long_double c_long_double_complex c_long_long c_new_line c_null_funptr c_ptrdiff_t \
    c_signed_char c_vertical_tab";

/// Our functions' variables, the intrinsic types and modules, and the intrinsic procedures, which
/// a type of the same name would hide from every user of the module.
const FORTRAN_GLOBALS: &str = "counts datatype fields offsets parts sample sample_start types \
    byte character complex doublecomplex doubleprecision integer logical real \
    iso_c_binding iso_fortran_env mpi \
    abs achar acos acosh adjustl adjustr aimag aint all allocated anint any asin asinh associated \
    atan atan2 atanh bit_size btest ceiling char cmplx conjg cos cosh count cpu_time cshift \
    date_and_time dble digits dim dot_product dprod eoshift epsilon erf erfc exp exponent findloc \
    floor fraction gamma huge hypot iachar iall iand iany ibclr ibits ibset ichar ieor index int \
    ior iparity ishft ishftc kind lbound leadz len len_trim lge lgt lle llt log log10 log_gamma \
    maskl maskr matmul max maxexponent maxloc maxval merge min minexponent minloc minval mod \
    modulo move_alloc mvbits nearest new_line nint norm2 not null pack parity popcnt poppar \
    precision present product radix random_number random_seed range rank reduce repeat reshape \
    rrspacing scale scan shape shifta shiftl shiftr sign sin sinh size spacing spread sqrt \
    storage_size sum system_clock tan tanh tiny trailz transfer transpose trim ubound unpack verify";

const PYTHON_GLOBALS: &str = "False None True and as assert async await break class continue def \
    del elif else except finally for from global if import in is lambda nonlocal not numpy or \
    pass raise return try while with yield";
