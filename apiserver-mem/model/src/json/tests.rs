//! A map against a `BTreeMap`, and what it remembers against what is true of it.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::same_text;
use crate::{Json, List, Map, Rng, Str, Summary, format_str, json};

/// Interned names, some with a long start in common.
const FIELDS: [&str; 7] =
    ["name", "namespace", "serviceAccount", "serviceAccountName", "serviceAccountToken", "podIP", "podIPs"];

/// Keys that are interned and not, short and long, empty and not ASCII, of which many share a bucket.
fn any_key(rng: &mut Rng, variety: usize) -> String {
    match rng.usize(..variety) {
        0 => String::new(),
        number @ 1..8 => FIELDS[number - 1].into(),
        8 => "serviceAccountOfNoType".into(),
        number if number % 3 == 0 => format!("k{number}"),
        number if number % 3 == 1 => format!("é{number:03}-is-too-long-to-be-held-in-place"),
        number => format!("{}{number}x", char::from(b'a' + (number % 26) as u8)),
    }
}

fn change_both(map: &mut Map, model: &mut BTreeMap<String, Json>, rng: &mut Rng, variety: usize) {
    let key = any_key(rng, variety);
    let value = Json::from(rng.i64(..));
    match rng.u8(..40) {
        0 => {
            map.retain(|other, _| other.len() != key.len());
            model.retain(|other, _| other.len() != key.len());
        }
        1..4 => {
            let more: Vec<_> = (0..rng.i32(0..24)).map(|value| (any_key(rng, variety), Json::from(value))).collect();
            map.overlay(&more.iter().cloned().collect());
            model.extend(more);
        }
        4..10 => assert_eq!(map.remove(&key), model.remove(&key)),
        10..20 => {
            *map.slot(&key) = value.clone();
            model.insert(key, value);
        }
        _ => {
            map.insert(&key, &value);
            model.insert(key, value);
        }
    }
}

#[test]
fn a_map_behaves_as_a_sorted_one_at_any_size() {
    let mut largest = 0;
    for (seed, variety) in (0..12).zip([8, 10, 40, 1_000].into_iter().cycle()) {
        let rng = &mut Rng::with_seed(seed);
        let mut map = Map::new();
        let mut model = BTreeMap::new();
        for _ in 0..400 {
            // Half of the changes are to a shared map, whose other holder must not see them.
            let earlier = rng.bool().then(|| (map.clone(), model.clone()));
            change_both(&mut map, &mut model, rng, variety);
            for (map, model) in earlier.iter().map(|(map, model)| (map, model)).chain([(&map, &model)]) {
                assert!(map.iter().map(|(key, value)| (key.as_str(), value)).eq(model.iter().map(|(k, v)| (&**k, v))));
                for key in model.keys().cloned().chain([any_key(rng, variety)]) {
                    assert_eq!(map.get(&key), model.get(&key), "seed {seed}, key {key:?}");
                }
            }
            let rebuilt: Map = model.iter().rev().collect();
            assert_eq!((&map, FxBuildHasher.hash_one(&map)), (&rebuilt, FxBuildHasher.hash_one(&rebuilt)));
            largest = largest.max(map.len());
        }
    }
    assert!(largest > 128, "no map outgrew its index");
}

#[test]
fn a_list_behaves_as_a_vector_and_its_other_holders_see_no_change() {
    let rng = &mut Rng::with_seed(0);
    let (mut list, mut model) = (List::default(), Vec::new());
    for number in 0..150 {
        let earlier = rng.bool().then(|| (list.clone(), model.clone()));
        let item = json! { "name": format_str!("a text that is not held in place, {number}") };
        let at = rng.usize(..=model.len());
        match rng.u8(..20) {
            0 => {
                list.truncate(at);
                model.truncate(at);
            }
            1..5 if at < model.len() => assert_eq!(list.remove(at), model.remove(at)),
            5..8 if at < model.len() => (list[at]["uid"], model[at]["uid"]) = (number.into(), number.into()),
            8..14 => {
                list.insert(at, item.clone());
                model.insert(at, item);
            }
            _ => {
                list.push(item.clone());
                model.push(item);
            }
        }
        assert!(*list == *model && earlier.is_none_or(|(list, model)| *list == *model));
    }
}

#[test]
fn a_change_forgets_what_was_known_and_leaves_it_with_the_other_holders() {
    let changes: [fn(&mut Json); 6] = [
        |json| json.set("a", 2),
        |json| json.set("c", 2),
        |json| json.set("a", Json::Null),
        |json| json["b"]["inner"] = 2.into(),
        |json| json.map_mut().retain(|key, _| key == "a"),
        |json| json.map_mut().overlay(json! { "a": 2 }.map()),
    ];
    let known = |map: &Map| {
        (
            map.is_stored_form_of(7),
            map.stored_form(8).is_some(),
            map.has_passed(3),
            map.summary(Summary::QosClass, || 1),
        )
    };
    for (change, is_shared) in changes.into_iter().flat_map(|change| [(change, false), (change, true)]) {
        let mut json = json! { "a": 1, "b": json! { "inner": 1 } };
        json.map().note_stored_form_of(7);
        json.clone().map().note_stored_form(8, json! { "a": 1 }.map());
        json.map().note_passed(3);
        json.map().summary(Summary::QosClass, || 9);
        assert!(!json.map().is_stored_form_of(6) && json.map().stored_form(7).is_none() && !json.map().has_passed(2));
        let other = is_shared.then(|| json.clone());
        change(&mut json);
        assert_eq!(known(json.map()), (false, false, false, 1));
        other.inspect(|other| assert_eq!(known(other.map()), (true, true, true, 9)));
    }
}

#[test]
fn a_copy_with_one_other_value_shares_the_rest_and_knows_nothing() {
    let long = || Json::from("a text that is too long to be held in place");
    let old = json! { "a": [long(), 2.into()], "b": long(), "c": json! { "d": 1 } };
    old.map().note_passed(0);
    let new = Json::from(old.map().replacing("b", 7.into()));
    assert_eq!((&new, &old["b"]), (&old.clone().with("b", 7), &long()));
    assert!(new["a"].is_same(&old["a"]) && new["c"].is_same(&old["c"]) && !new.map().has_passed(0));
    assert!(old.map().replacing("e", long()).is_none() && List::default().replacing_last(long()).is_none());
    let list = List::from_iter([1.into(), long()]).replacing_last(3.into());
    assert_eq!(list.as_deref(), Some(&[1.into(), 3.into()][..]));
}

#[test]
fn a_literal_is_sorted_and_leaves_out_nulls() {
    let json = json! { "podIPs": 1, "b": None::<i64>, "podIP": 2, "": 3, "aKeyThatIsNotHeldInPlace": 4 };
    assert_eq!(json.to_string(), r#"{"":3,"aKeyThatIsNotHeldInPlace":4,"podIP":2,"podIPs":1}"#);
    assert!(json.map().iter().all(|(key, value)| json[key] == *value) && !json.map().contains_key("b"));
    assert_eq!(json! { "a": Json::Null }, json! {});
}

#[test]
fn threads_that_grow_the_same_keys_at_once_each_get_what_they_put_in() {
    let grow = |seed| {
        let rng = &mut Rng::with_seed(seed);
        for _ in 0..200 {
            let mut json = json! { "uid": "uid" };
            let mut fields = FIELDS;
            rng.shuffle(&mut fields);
            fields[..3].iter().for_each(|field| json.set(field, *field));
            assert!(json.map().len() == 4 && json.map().keys().is_sorted());
            assert!(json.map().iter().all(|(key, value)| value.str() == key && json[key] == *value));
        }
    };
    #[expect(clippy::disallowed_methods, reason = "the keys are shared by the threads of a search")]
    std::thread::scope(|scope| (0..4).for_each(|seed| drop(scope.spawn(move || grow(seed)))));
}

#[test]
fn texts_that_differ_in_any_one_byte_are_not_the_same() {
    for len in 0..40 {
        let text = "a".repeat(len);
        assert!(same_text(&text, &text.clone()) && !same_text(&text, &"a".repeat(len + 1)));
        for at in 0..len {
            assert_ne!(Str::new(&text), Str::concat(&[&text[..at], "b", &text[at + 1..]]));
        }
    }
    assert_eq!(Str::from_int(u64::MAX), format_str!("{}", u64::MAX));
}

#[test]
fn a_value_is_two_words() {
    assert_eq!(size_of::<Json>(), 2 * size_of::<u64>());
}
