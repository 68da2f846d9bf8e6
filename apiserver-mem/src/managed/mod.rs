//! Who owns which fields of an object: `metadata.managedFields`, and server-side apply.
//!
//! An update takes every field that it changes from whoever had it. An apply owns just the fields that it names: it is
//! refused if it would change one of another manager's, and a field that it stops naming is removed unless someone else
//! owns it too.

mod field_set;
mod layout;
mod list_keys;
mod walk;

use field_set::FieldSet;
pub(crate) use layout::Layout;
pub use list_keys::note_list_keys;
use walk::Difference;

use crate::{Json, Reason, Result, Status, Str, Time, json};

/// Beyond this many entries for updates, the oldest are folded into one.
const MOST_UPDATERS: usize = 10;
/// The manager that they are folded into.
const ANCIENT: &str = "ancient-changes";
/// The metadata that managers can own. The rest is the server's.
const OWNED_METADATA: [&str; 5] = ["f:annotations", "f:finalizers", "f:generateName", "f:labels", "f:ownerReferences"];

/// Who writes, and how.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Manager {
    pub(crate) name: Str,
    /// Whether the operation is `Apply`. One name has separate entries for its applies and its updates.
    pub(crate) applies: bool,
    pub(crate) api_version: Str,
    pub(crate) subresource: Str,
}

/// One item of `managedFields`.
#[derive(Clone)]
struct Entry {
    manager: Manager,
    time: Json,
    fields: FieldSet,
}

/// One write, as far as ownership goes. The objects that come with it are whole, in the manager's version.
pub(crate) struct Write<'a> {
    pub(crate) manager: Manager,
    pub(crate) layout: Layout<'a>,
    /// Whether the write has any say over a top-level field.
    pub(crate) reaches: &'a dyn Fn(&str) -> bool,
    /// The fields of the metadata over which it has none.
    pub(crate) kept_metadata: &'a [&'a str],
    /// What the entry is stamped with, if anything.
    pub(crate) time: Option<Time>,
}

/// The `managedFields` of one object.
#[derive(Clone, Default)]
pub(crate) struct Owners(Vec<Entry>);

impl Manager {
    /// An applier stays the same manager when it moves to another version.
    fn is(&self, other: &Manager) -> bool {
        (&self.name, self.applies, &self.subresource) == (&other.name, other.applies, &other.subresource)
            && (self.applies || self.api_version == other.api_version)
    }

    /// How a conflict names this manager.
    fn description(&self) -> String {
        let Manager { name, applies, api_version, subresource } = self;
        let part = if subresource.is_empty() { String::new() } else { format!(" with subresource {subresource:?}") };
        if *applies { format!("{name:?}{part}") } else { format!("{name:?}{part} using {api_version}") }
    }
}

impl Write<'_> {
    /// The part of `fields` that this write can own.
    fn ownable(&self, fields: &FieldSet) -> FieldSet {
        let children = fields.children().filter_map(|(step, child)| match step.strip_prefix("f:")? {
            name if !(self.reaches)(name) || matches!(name, "apiVersion" | "kind") => None,
            "metadata" => {
                let owned = OWNED_METADATA.into_iter().filter(|it| !self.kept_metadata.contains(&&it["f:".len()..]));
                Some((step, FieldSet::node(false, owned.map(|it| (it.into(), child.child(it))))))
            }
            _ => Some((step, child)),
        });
        FieldSet::node(false, children)
    }

    /// What changed, of the fields that this write can own.
    fn compare(&self, old: &Json, new: &Json) -> Difference {
        let Difference { written, removed } = walk::compare(Some(old), Some(new), self.layout);
        Difference { written: self.ownable(&written), removed: self.ownable(&removed) }
    }

    /// Why `config` cannot be applied whatever the object holds.
    pub(crate) fn check(&self, config: &Json) -> Result<(), String> {
        walk::check(config, self.layout)
    }

    /// The fields of an earlier configuration that `live` still has as it said.
    pub(crate) fn untouched(&self, earlier: &Json, live: &Json) -> FieldSet {
        let Difference { written, removed } = self.compare(earlier, live);
        walk::fields(earlier, self.layout).without(&written).without(&removed)
    }
}

/// Which of other managers' fields an apply may take.
pub(crate) enum Takeover {
    /// All of them.
    Forced,
    /// These, and a change to any other is a conflict.
    Only(FieldSet),
}

impl Owners {
    /// The entries of a stored object, which need no checking.
    pub(crate) fn stored(entries: &Json) -> Owners {
        Owners(entries.items().iter().map(|entry| Entry::read(entry, FieldSet::stored(&entry["fieldsV1"]))).collect())
    }

    /// The entries that a client sent, unless any is not sound.
    pub(crate) fn parse(entries: &Json) -> Option<Owners> {
        let read = |entry: &Json| {
            let is_sound = matches!(entry["operation"].str(), "Apply" | "Update")
                && entry["fieldsType"].str() == "FieldsV1"
                && entry["apiVersion"].is_set();
            let fields = FieldSet::parse(&entry["fieldsV1"].map().into()).filter(|_| is_sound)?;
            Some(Entry::read(entry, FieldSet::node(false, fields.children())))
        };
        entries.items().iter().map(read).collect::<Option<_>>().map(Owners)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// In Kubernetes' order: appliers first, and then by time and by name.
    pub(crate) fn to_json(&self) -> Json {
        let mut entries: Vec<_> = self.0.iter().filter(|entry| !entry.fields.is_empty()).collect();
        entries.sort_by_key(|Entry { manager, time, .. }| {
            (!manager.applies, time.str(), &manager.name, &manager.api_version, &manager.subresource)
        });
        if entries.is_empty() { Json::Null } else { entries.into_iter().map(Entry::to_json).collect() }
    }

    /// The manager's entry, which is added if it has none.
    fn entry(&mut self, manager: &Manager) -> &mut Entry {
        let index = self.0.iter().position(|entry| entry.manager.is(manager)).unwrap_or_else(|| {
            self.0.push(Entry { manager: manager.clone(), time: Json::Null, fields: FieldSet::default() });
            self.0.len() - 1
        });
        &mut self.0[index]
    }

    /// Takes the fields that a write changed or removed from all who owned them.
    fn release(&mut self, Difference { written, removed }: &Difference) {
        let lost = written.union(removed);
        self.0.iter_mut().for_each(|entry| entry.fields = entry.fields.without(&lost));
        self.0.retain(|entry| !entry.fields.is_empty());
    }

    /// Records an update or a patch, which takes whatever it changes.
    pub(crate) fn update(&mut self, write: &Write, old: &Json, new: &Json) {
        let difference = write.compare(old, new);
        self.release(&difference);
        // A write that only removes fields owns nothing new, and leaves its entry's time alone.
        if !difference.written.is_empty() {
            let entry = self.entry(&write.manager);
            entry.fields = entry.fields.union(&difference.written);
            entry.time = write.time.into();
            self.fold_oldest_updaters();
        }
    }

    /// Keeps the record from growing with every client that ever wrote.
    fn fold_oldest_updaters(&mut self) {
        while self.0.iter().filter(|entry| !entry.manager.applies).count() > MOST_UPDATERS {
            let recent = self.0.iter().enumerate().filter(|(_, it)| !it.manager.applies && it.manager.name != ANCIENT);
            let Some((oldest, _)) = recent.min_by_key(|(_, it)| (it.time.str(), &it.manager.name)) else { return };
            let Entry { manager, time, fields } = self.0.remove(oldest);
            let ancient = self.entry(&Manager { name: ANCIENT.into(), subresource: Str::default(), ..manager });
            ancient.fields = ancient.fields.union(&fields);
            ancient.time = time;
        }
    }

    /// Records an apply, and returns the object that it leads to.
    pub(crate) fn apply(&mut self, write: &Write, live: &Json, config: &Json, takeover: &Takeover) -> Result<Json> {
        let wanted = write.ownable(&walk::fields(config, write.layout));
        let Entry { fields: before, time, .. } = self.entry(&write.manager).clone();
        // What the manager owns is replaced, so its former entry neither keeps a field alive nor conflicts.
        self.0.retain(|entry| !entry.manager.is(&write.manager));
        let owned = wanted.union(&FieldSet::union_of(&Vec::from_iter(self.0.iter().map(|entry| &entry.fields))));
        // The metadata must stay, even when the last label that this manager applied goes from it.
        let owned = owned.union(&FieldSet::node(false, [("f:metadata".into(), FieldSet::leaf())]));
        let merged = walk::prune(&walk::merge(live, config, write.layout), write.layout, &before, &owned);
        // Only a change conflicts. To name a field with the value that it has is to share it.
        let difference = write.compare(live, &merged);
        if let Takeover::Only(allowed) = takeover {
            self.refuse_conflicts(&difference.written.without(allowed))?;
        }
        self.release(&difference);
        // An apply that changes nothing keeps its time, so that repeating it is no write.
        let time = if merged == *live { time } else { write.time.into() };
        self.0.push(Entry { manager: write.manager.clone(), time, fields: wanted });
        Ok(merged)
    }

    /// Fails if any manager owns any of these fields, and says who owns which.
    fn refuse_conflicts(&self, written: &FieldSet) -> Result<()> {
        let conflict = |entry: &Entry| (entry.manager.description(), written.intersection(&entry.fields).paths());
        let mut conflicts: Vec<_> = self.0.iter().map(conflict).filter(|(_, paths)| !paths.is_empty()).collect();
        conflicts.sort();
        let message = match conflicts.iter().map(|(_, paths)| paths.len()).sum() {
            0 => return Ok(()),
            1 => format!("1 conflict: conflict with {}: {}", conflicts[0].0, conflicts[0].1[0]),
            count => {
                let each =
                    conflicts.iter().map(|(who, paths)| format!("conflicts with {who}:\n- {}", paths.join("\n- ")));
                format!("{count} conflicts: {}", each.collect::<Vec<_>>().join("\n"))
            }
        };
        let causes = conflicts.iter().flat_map(|(who, paths)| paths.iter().map(move |path| (who, path)));
        Err(causes
            .fold(Status::new(Reason::Conflict, format!("Apply failed with {message}")), |status, (who, path)| {
                status.because("FieldManagerConflict", path, format!("conflict with {who}"))
            }))
    }
}

impl Entry {
    fn read(json: &Json, fields: FieldSet) -> Entry {
        let manager = Manager {
            name: json["manager"].to_str(),
            applies: json["operation"].str() == "Apply",
            api_version: json["apiVersion"].to_str(),
            subresource: json["subresource"].to_str(),
        };
        Entry { manager, time: json["time"].clone(), fields }
    }

    fn to_json(&self) -> Json {
        let Manager { name, applies, api_version, subresource } = &self.manager;
        json! {
            "apiVersion": api_version,
            "fieldsType": "FieldsV1",
            "fieldsV1": self.fields.to_json(),
            "manager": Some(name).filter(|name| !name.is_empty()),
            "operation": if *applies { "Apply" } else { "Update" },
            "subresource": Some(subresource).filter(|name| !name.is_empty()),
            "time": &self.time,
        }
    }
}

/// Whether two `managedFields` say the same, apart from when.
pub(crate) fn differ_only_in_time(left: &Json, right: &Json) -> bool {
    let timeless = |entries: &Json| {
        let mut owners = Owners::stored(entries);
        owners.0.iter_mut().for_each(|entry| entry.time = Json::Null);
        owners.to_json()
    };
    left == right || timeless(left) == timeless(right)
}
