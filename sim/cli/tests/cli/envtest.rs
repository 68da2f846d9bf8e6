//! The folder that `towtank envtest` fills, and what its programs refuse. `tests/go` has a suite that runs on them.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::{Output, command, output_of, towtank};

fn api_server(folder: &Path, flag: &str) -> Output {
    fs::write(
        folder.join("key"),
        rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap().serialize_pem(),
    )
    .unwrap();
    let flags = ["--service-account-signing-key-file=key", "--service-account-key-file", "key", flag];
    output_of(Command::new(folder.join("kube-apiserver")).current_dir(folder).args(flags))
}

#[test]
fn it_prints_only_the_path_and_can_fill_a_folder_again() {
    let folder = tempfile::tempdir().unwrap();
    let assets = folder.path().canonicalize().unwrap().join("bin/my assets");
    for _ in 0..2 {
        let output = towtank(&folder, &["envtest", "bin/my assets"]);
        assert_eq!((output.code, output.out, output.err), (0, format!("{}\n", assets.display()), String::new()));
    }
    assert!(api_server(&assets, "--version").out.starts_with("Kubernetes v1.34."));
    assert_eq!(output_of(Command::new(assets.join("etcd")).arg("--help")).code, 0);
}

#[test]
fn it_replaces_no_real_program() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("kubectl"), "real").unwrap();
    let output = towtank(&folder, &["envtest", "."]);
    assert!(output.code == 2 && output.err.contains("kubectl exists"), "{}", output.err);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn another_version_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    for (version, code) in [("1.34", 0), ("v1.34.1", 0), ("1.34.x!", 0), ("1.31.0", 2), ("1.3", 2)] {
        let output = output_of(command(&folder).args(["envtest", "."]).env("ENVTEST_K8S_VERSION", version));
        assert_eq!(output.code, code, "{version}: {}", output.err);
    }
}

#[test]
fn a_flag_that_would_change_behaviour_is_honoured_or_named() {
    let folder = tempfile::tempdir().unwrap();
    towtank(&folder, &["envtest", "."]);
    let refused = [
        "--allow-privileged=false",
        "--audit-policy-file=audit.yaml",
        "--authorization-mode=Node",
        "--bind-address=192.0.2.1",
        "--emulated-version=1.33",
        "--enable-admission-plugins=AlwaysPullImages",
        "--feature-gates=MutatingAdmissionPolicy=true",
        "--feature-gates=NoSuchGate=true",
        "--runtime-config=api/all=true",
        "--runtime-config=batch/v1=false",
        "--secure-port=many",
        "--service-cluster-ip-range=fd00::/108",
    ];
    for flag in refused {
        let output = api_server(folder.path(), flag);
        assert!(output.code == 2 && output.err.contains(flag), "{flag}: {}", output.err);
    }
    // These get as far as the certificate, which is not there.
    for flag in ["-v=4", "--feature-gates=APIServerTracing=true", "--runtime-config=batch/v1", "--etcd-prefix=/x"] {
        let output = api_server(folder.path(), flag);
        assert!(output.err.contains("cannot read apiserver."), "{flag}: {}", output.err);
    }
}
