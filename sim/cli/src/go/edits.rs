//! What lockstep changes in Go's standard library. The edits are made to the user's own copy as it is built.
//!
//! Each finds its place by a few words that must be there exactly once. To support another release of Go, add it to
//! [`RELEASES`] and run the tests; an edit whose words have changed says so.

use std::fs;
use std::path::Path;

use serde_json::{Map, json};

use crate::failure::Failure;

pub(super) const RELEASES: [&str; 2] = ["go1.25", "go1.26"];

/// The files that are added, by their paths under `src`.
const ADDED: [(&str, &str); 6] = [
    ("crypto/internal/sysrand/towtank.go", include_str!("overlay/sysrand.go")),
    ("internal/nettrace/towtank.go", include_str!("overlay/link.go")),
    ("net/http/towtank.go", include_str!("overlay/http.go")),
    ("net/towtank.go", include_str!("overlay/net.go")),
    ("os/towtank.go", include_str!("overlay/os.go")),
    ("runtime/towtank.go", include_str!("overlay/runtime.go")),
];

/// An edit keeps to one line, so that the line numbers in a stack trace are still right.
enum Edit {
    /// Puts a statement first in the function whose declaration begins so.
    Begin(&'static str, &'static str),
    Replace(&'static str, &'static str),
}

use Edit::{Begin, Replace};

const EDITS: &[(&str, &[Edit])] = &[
    (
        "runtime/proc.go",
        &[
            // The monitor thread is what preempts, by the wall clock.
            Replace("const haveSysmon =", "const haveSysmon = false &&"),
            Begin("func main(", "towtankStart()"),
            Begin("func runExitHooks(", "TowtankLastWords()"),
            Begin("func execute(", "towtank.latest.set(gp)"),
            Replace("beforeIdle(now, pollUntil)", "towtankBeforeIdle(pollUntil)"),
        ],
    ),
    // Its timer is set by how the last collection went, and would shuffle the program's own.
    ("runtime/mgc.go", &[Replace("go bgscavenge(c)", "c <- 1")]),
    (
        "runtime/rand.go",
        &[
            Begin("func bootstrapRand(", "if TowtankOn { return towtankDraw(&towtank.bootstrap) }"),
            Begin("func rand(", "if towtankOnGoroutine() { return towtankDraw(&towtank.general) }"),
            Begin("func cheaprand(", "if towtankOnGoroutine() { return uint32(towtankDraw(&towtank.internal)) }"),
        ],
    ),
    ("runtime/signal_unix.go", &[Begin("func sighandler(", "if sig == _SIGQUIT && towtankPassOn(sig) { return }")]),
    ("runtime/select.go", &[Replace("cheaprandn(", "uint32(towtankDraw(&towtank.selects)) % (")]),
    (
        "runtime/time_fake.go",
        &[Begin("func write(", "if fd == 1 || fd == 2 { towtank.hasOutput.Store(true); return write1(fd, p, n) }")],
    ),
    (
        "runtime/debug.go",
        &[
            Begin("func GOMAXPROCS(", "if TowtankOn { return 1 }"),
            Begin("func SetDefaultGOMAXPROCS(", "if TowtankOn { return }"),
            Begin("func NumCPU(", "if TowtankOn { return 1 }"),
        ],
    ),
    ("crypto/internal/sysrand/rand.go", &[Begin("func Read(", "if towtankRead(b) { return }")]),
    ("os/sys.go", &[Begin("func Hostname(", r#"if own := Getenv("HOSTNAME"); own != "" { return own, nil }"#)]),
    ("os/file.go", &[Begin("func OpenFile(", "name = towtankPath(name)")]),
    ("os/stat.go", &[Begin("func Stat(", "name = towtankPath(name)")]),
    ("os/exec.go", &[Begin("func StartProcess(", "if runtime.TowtankOn { return towtankStartProcess(name) }")]),
    (
        "net/dial.go",
        &[
            Begin("func (d *Dialer) DialContext(", "if towtankOn { return towtankDial(network, address) }"),
            Begin("func (lc *ListenConfig) Listen(", "if towtankOn { return towtankListen(network, address) }"),
        ],
    ),
    ("net/sock_posix.go", &[Begin("func socket(", "if towtankOn { return towtankSocket(net) }")]),
    (
        "net/http/roundtrip.go",
        &[Begin("func (t *Transport) RoundTrip(", "if towtankIsForLink(req) { return towtankRoundTrip(req) }")],
    ),
];

impl Edit {
    /// Fails with the words that are not there exactly once.
    fn apply(&self, source: &str) -> Result<String, &'static str> {
        let (Begin(words, _) | Replace(words, _)) = *self;
        let (before, after) = source.split_once(words).filter(|(_, after)| !after.contains(words)).ok_or(words)?;
        Ok(match self {
            Begin(_, statement) => format!("{before}{words}{}", after.replacen("{\n", &format!("{{ {statement}\n"), 1)),
            Replace(_, other) => format!("{before}{other}{after}"),
        })
    }
}

/// Fills a folder with the edited files of the Go at `root`, and gives the text of the `-overlay` that has them.
pub(super) fn overlay(root: &Path, folder: &Path) -> Result<String, Failure> {
    let original = |name: &str| root.join("src").join(name);
    let mut files: Vec<_> = ADDED.map(|(name, text)| (name, text.to_owned())).into();
    for (name, edits) in EDITS {
        let path = original(name);
        let source = fs::read_to_string(&path).map_err(Failure::cannot(format!("read {}", path.display())))?;
        let misfit = |words| Failure::Usage(format!("cannot edit {}: `{words}` is not in it once", path.display()));
        files.push((name, edits.iter().try_fold(source, |source, edit| edit.apply(&source)).map_err(misfit)?));
    }
    let mut replaced = Map::new();
    for (name, text) in files {
        let copy = folder.join(name.replace('/', "-"));
        fs::write(&copy, text).map_err(Failure::writing(&copy))?;
        replaced.insert(original(name).to_string_lossy().into(), copy.to_string_lossy().into());
    }
    Ok(json!({ "Replace": replaced }).to_string())
}
