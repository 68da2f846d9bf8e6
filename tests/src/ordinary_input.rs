//! However a file was saved, it gives the same run.

use std::fs;

use towtank::internal::load_all;
use towtank::{Options, Scenario};

use crate::support::{assert_says, stored};

const MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  text: |\n    één\n    two\n";
const JSON: &str =
    r#"{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"text": "één\ntwo\n"}}"#;

fn digest(contents: impl AsRef<[u8]>) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, contents).unwrap();
    let report = Scenario::load(&file).unwrap_or_else(|error| panic!("{error}")).run(&Options::default()).unwrap();
    assert_eq!(stored(&report, "ConfigMap")[0]["data"]["text"], "één\ntwo\n");
    report.digest()
}

#[test]
fn the_form_of_a_file_does_not_matter() {
    let clean = digest(MAP);
    for variant in [
        MAP.replace('\n', "\r\n"),
        format!("\u{feff}{MAP}"),
        format!("---\n# nothing\n---\n{MAP}---\n...\n"),
        JSON.into(),
        JSON.replace(", ", ",\n\t"),
        format!(r#"{{"apiVersion": "v1", "kind": "List", "items": [{JSON}]}}"#),
        format!("steps:\n  - apply: {JSON}"),
        format!("steps:\n  - apply:\n      - <<: &base {JSON}\n"),
    ] {
        assert_eq!(digest(&variant), clean, "{variant}");
    }
    let utf16: Vec<u8> = format!("\u{feff}{MAP}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(digest(utf16), clean);
}

#[test]
fn a_folder_runs_its_scenarios_and_the_manifests_that_none_applies() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("deeper")).unwrap();
    let namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}";
    let in_shop = MAP.replace("name: a", "name: a\n  namespace: shop");
    for (name, text) in [("a.yaml", &*in_shop), ("deeper/z.yml", namespace), ("README.md", "{"), (".hidden.yaml", "{")]
    {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let reports = || -> Vec<_> {
        load_all(folder.path()).unwrap().iter().map(|it| it.run(&Options::default()).unwrap()).collect()
    };
    assert_eq!(reports().len(), 1, "manifests alone make one scenario");
    assert_says(&reports()[0], &["PASS", "shop/a"]);

    fs::write(folder.path().join("deeper/scenario.yaml"), "steps: [apply: [z.yml, ../a.yaml]]").unwrap();
    fs::write(folder.path().join("loose.json"), JSON).unwrap();
    assert_says(format!("{:?}", reports()), &["PASS scenario", "PASS loose"]);
    assert_eq!(reports().len(), 2);
}
