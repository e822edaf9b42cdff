//! Holds the reserved names of C to this machine's real headers.

use std::collections::BTreeSet;
use std::io::Write;
use std::process::{Command, Stdio};
use std::{env, thread};

use super::names::Scope;
use super::reserved::{C_GLOBAL, C_MEMBER};

/// All of ISO C, the POSIX headers that numerical programs use, and MPI.
const HEADERS: &str = "assert complex ctype errno fenv float inttypes iso646 limits locale math \
    setjmp signal stdalign stdarg stdatomic stdbool stddef stdint stdio stdlib stdnoreturn string \
    tgmath threads time uchar wchar wctype \
    dirent dlfcn fcntl getopt pthread sched strings sys/mman sys/resource sys/stat sys/time \
    sys/types sys/wait unistd mpi";

fn compile(flags: &[&str], source: &str) -> String {
    let mut compiler = Command::new(env::var("MPICC").unwrap_or_else(|_| "mpicc".into()));
    // Open MPI's wrapper adds its flags only if some argument has no dash.
    compiler.args(["-x", "c"]).args(flags).arg("-");
    compiler.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = compiler.spawn().expect("mpicc starts");
    let mut stdin = child.stdin.take().unwrap();
    let output = thread::scope(|threads| {
        threads.spawn(move || stdin.write_all(source.as_bytes()));
        child.wait_with_output().unwrap()
    });
    let errors = String::from_utf8_lossy(&output.stderr);
    let errors: Vec<_> = errors.lines().filter(|line| line.contains("error")).collect();
    assert!(output.status.success(), "reserve these names:\n{}", errors.join("\n"));
    String::from_utf8_lossy(&output.stdout).into()
}

#[test]
#[cfg_attr(miri, ignore = "runs a compiler")]
fn every_word_in_the_system_headers_may_name_a_type_or_a_field() {
    let includes: String =
        HEADERS.split_whitespace().map(|header| format!("#include <{header}.h>\n")).collect();
    for dialect in [["-std=gnu11", "-U_GNU_SOURCE"], ["-std=gnu2x", "-D_GNU_SOURCE"]] {
        let text = compile(&[&dialect[..], &["-E", "-P", "-dD"]].concat(), &includes);
        let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        let words: BTreeSet<_> = words.filter(|word| !word.is_empty()).collect();
        assert!(["M_SQRT2", "FP_NAN", "timespec", "MPI_Send"].iter().all(|w| words.contains(w)));

        let (mut types, mut fields) = (Scope::new(&C_GLOBAL), Scope::new(&C_MEMBER));
        let mut source = includes.clone();
        for word in words {
            let (name, field) = (types.claim(word), fields.claim(word));
            source += &format!("#line 1 \"{word}\"\n");
            source += &format!("typedef struct {name} {{ int {field}; }} {name};\n");
            // An empty macro would leave a declaration that compiles.
            source += &format!(
                "#ifdef {field}\nint {name}_size = sizeof((({name} *)0)->{field});\n#endif\n"
            );
        }
        compile(&[&dialect[..], &["-fsyntax-only"]].concat(), &source);
    }
}
