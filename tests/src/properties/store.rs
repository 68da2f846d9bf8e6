//! The store against a simple model, and watches against the store.

use std::collections::BTreeMap;

use proptest::prelude::*;
use towtank_apiserver::{
    Action, EventType, Key, Kind, Meta, Object, Patch, Query, Reply, Request, Rng, Server, Str, Time, json,
};

const NOW: Time = Time::from_unix_seconds(0);

#[derive(Clone, Copy, Debug, PartialEq)]
struct Content {
    colour: &'static str,
    has_finalizer: bool,
}

#[derive(Clone, Copy, Debug)]
enum Write {
    Create(Content),
    Update { content: Content, is_stale: bool },
    Recolour(&'static str),
    Delete,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Stored {
    content: Content,
    is_deleting: bool,
    version: u64,
}

type State = BTreeMap<Str, Stored>;

fn writes() -> impl Strategy<Value = Vec<(&'static str, Write)>> {
    let colour = || prop::sample::select(&["red", "blue"][..]);
    let content = || (colour(), any::<bool>()).prop_map(|(colour, has_finalizer)| Content { colour, has_finalizer });
    let write = prop_oneof![
        content().prop_map(Write::Create),
        (content(), prop::bool::weighted(0.2)).prop_map(|(content, is_stale)| Write::Update { content, is_stale }),
        colour().prop_map(Write::Recolour),
        Just(Write::Delete),
    ];
    prop::collection::vec((prop::sample::select(&["a", "b", "c"][..]), write), 0..40)
}

/// What a write should do to one object: the object afterwards, or the code of the refusal.
fn model(old: Option<Stored>, write: Write) -> Result<Option<Stored>, u16> {
    let new = match (old, write) {
        (None, Write::Create(content)) => Stored { content, is_deleting: false, version: 0 },
        (None, _) => return Err(404),
        (Some(_), Write::Create(_) | Write::Update { is_stale: true, .. }) => return Err(409),
        (Some(old), Write::Update { content, .. }) => Stored { content, ..old },
        (Some(old), Write::Recolour(colour)) => Stored { content: Content { colour, ..old.content }, ..old },
        (Some(old), Write::Delete) => Stored { is_deleting: true, ..old },
    };
    Ok(Some(new).filter(|new| !new.is_deleting || new.content.has_finalizer))
}

fn request(server: &Server, name: &str, write: Write) -> Request {
    let key = Key::new("default", name);
    let object = |Content { colour, has_finalizer }, meta| {
        let finalizers = has_finalizer.then(|| "example.com/hold".into()).into_iter().collect();
        Object::new(
            Kind::CONFIG_MAP,
            Meta { labels: json! { "colour": colour }.map().clone(), finalizers, ..meta },
            json! {},
        )
    };
    match write {
        Write::Create(content) => Request::create(object(content, Meta::named(key))),
        Write::Update { content, is_stale } => {
            let mut meta =
                server.peek(Kind::CONFIG_MAP, &key).map_or_else(|| Meta::named(key.clone()), |it| it.meta.clone());
            meta.resource_version = meta.resource_version.saturating_sub(is_stale.into());
            Request::update(object(content, meta))
        }
        Write::Recolour(colour) => {
            let patch = json! { "metadata": json! { "labels": json! { "colour": colour } } };
            Request::new(Kind::CONFIG_MAP, key, Action::Patch(Patch::Merge(patch)))
        }
        Write::Delete => Request::new(Kind::CONFIG_MAP, key, Action::Delete(Box::default())),
    }
}

fn entry(object: &Object) -> (Str, Stored) {
    let colour = if object.labels.get_str("colour") == Some("red") { "red" } else { "blue" };
    let content = Content { colour, has_finalizer: !object.finalizers.is_empty() };
    (object.key.name.clone(), Stored { content, is_deleting: object.is_deleting(), version: object.resource_version })
}

fn query(selector: &str) -> Query {
    Query { labels: selector.parse().unwrap(), ..Query::default() }
}

fn list(server: &mut Server, selector: &str) -> (State, u64) {
    match server.handle(Request::new(Kind::CONFIG_MAP, Key::default(), Action::List(query(selector).into())), NOW) {
        Ok(Reply::List(page)) => (page.items.iter().map(|object| entry(object)).collect(), page.resource_version),
        other => panic!("{other:?}"),
    }
}

fn perform(server: &mut Server, writes: &[(&str, Write)]) {
    for (name, write) in writes {
        let _maybe_refused = server.handle(request(server, name, *write), NOW);
    }
}

proptest! {
    #![proptest_config(super::config())]

    #[test]
    fn the_store_agrees_with_a_model(writes in writes()) {
        let mut server = Server::new(Rng::with_seed(0), NOW);
        let mut state = State::new();
let mut version = server.resource_version();
        for (name, write) in writes {
            let old = state.get(name).copied();
            let expected = model(old, write);
            let refusal = server.handle(request(&server, name, write), NOW).err();
            prop_assert_eq!(refusal.map(|status| status.code), expected.err());
            if let Some(new) = expected.ok().filter(|new| *new != old) {
                version += 1;
                state.remove(name);
                state.extend(new.map(|new| (name.into(), Stored { version, ..new })));
            }
            prop_assert_eq!(list(&mut server, ""), (state.clone(), version));
        }
    }

    #[test]
    fn a_list_and_a_watch_from_its_version_rebuild_the_state(
        [before, between, after] in [writes(), writes(), writes()],
        selector in prop::sample::select(&["", "colour=red"][..]),
        history in 1..40_usize,
    ) {
        let mut server = Server::with_history(Rng::with_seed(0), NOW, history);
        perform(&mut server, &before);
        let (mut state, mut seen) = list(&mut server, selector);
        perform(&mut server, &between);
        let watch = Action::Watch(Query { resource_version: Some(seen), ..query(selector) }.into());
        let refusal = server.handle(Request::new(Kind::CONFIG_MAP, Key::default(), watch), NOW).err();
        let is_forgotten = server.resource_version() - seen > history as u64;
        prop_assert_eq!(refusal.map(|status| status.code), is_forgotten.then_some(410));
        if !is_forgotten {
            perform(&mut server, &after);
            for (_, event) in server.take_events() {
                let (name, stored) = entry(&event.object);
                prop_assert!(std::mem::replace(&mut seen, stored.version) < stored.version);
                prop_assert_eq!(state.remove(&name).is_none(), event.what == EventType::Added);
                state.extend((event.what != EventType::Deleted).then_some((name, stored)));
            }
            prop_assert_eq!(state, list(&mut server, selector).0);
        }
    }
}
