//! The labels that a node still has under their old names.

use towtank_model::Object;

/// Each after the label whose value it repeats.
const OLD_LABELS: [(&str, &str); 2] =
    [("kubernetes.io/arch", "beta.kubernetes.io/arch"), ("kubernetes.io/os", "beta.kubernetes.io/os")];

pub(super) fn has_old_labels(node: &Object) -> bool {
    OLD_LABELS.iter().all(|(new, old)| node.labels.get(new).is_none_or(|value| node.labels.get(old) == Some(value)))
}

pub(super) fn add_old_labels(node: &mut Object) {
    for (new, old) in OLD_LABELS {
        if let Some(value) = node.labels.get(new).cloned() {
            node.labels.insert(old, value);
        }
    }
}
