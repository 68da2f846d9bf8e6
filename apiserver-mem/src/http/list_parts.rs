//! The body of a list, which is made as it is read. A client that stops reading then holds no text of it.

use std::sync::Arc;

use crate::{Json, Object, Time};

/// What is left of the body.
#[derive(Clone)]
pub(super) struct ListParts {
    items: std::vec::IntoIter<Arc<Object>>,
    pub(super) now: Time,
    /// The field of the list that has the items.
    field: &'static str,
    /// The text before the next item.
    lead: Vec<u8>,
    /// The text around and between the items of a list that has no other field.
    bare: Frame,
    end: Vec<u8>,
}

#[derive(Clone)]
struct Frame {
    start: Vec<u8>,
    between: Vec<u8>,
    end: Vec<u8>,
}

impl Frame {
    /// It is read off the texts of lists of digits, so it is right for every format.
    fn of(list: &Json, field: &'static str, encode: &impl Fn(&Json) -> Vec<u8>) -> Frame {
        let [zero, one, two] = [&[0][..], &[1], &[0, 0]]
            .map(|items| encode(&list.clone().with(field, Json::from_iter(items.iter().copied()))));
        let digit = zero.iter().zip(&one).take_while(|(left, right)| left == right).count();
        let between = &two[digit + 1..digit + two.len() - zero.len()];
        Frame { start: zero[..digit].into(), between: between.into(), end: zero[digit + 1..].into() }
    }
}

impl ListParts {
    /// `list` has every field but the items, of which there must be some.
    pub(super) fn new(
        list: &Json,
        field: &'static str,
        items: Vec<Arc<Object>>,
        now: Time,
        encode: impl Fn(&Json) -> Vec<u8>,
    ) -> ListParts {
        let Frame { start, end, .. } = Frame::of(list, field, &encode);
        ListParts {
            items: items.into_iter(),
            now,
            field,
            lead: start,
            bare: Frame::of(Json::null(), field, &encode),
            end,
        }
    }

    /// Adds the next item to the text, and after the last the end. Returns whether more is to come.
    pub(super) fn add_next(
        &mut self,
        text: &mut Vec<u8>,
        present: impl Fn(&Arc<Object>) -> Json,
        encode: impl Fn(&Json) -> Vec<u8>,
    ) -> bool {
        if let Some(object) = self.items.next() {
            let alone = encode(&Json::Null.with(self.field, [present(&object)]));
            text.extend(&self.lead);
            text.extend(&alone[self.bare.start.len()..alone.len() - self.bare.end.len()]);
            self.lead.clone_from(&self.bare.between);
        }
        let is_over = self.items.len() == 0;
        text.extend(if is_over { &self.end[..] } else { &[] });
        !is_over
    }
}
