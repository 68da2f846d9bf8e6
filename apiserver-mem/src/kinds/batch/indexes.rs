//! The lists of indexes in an Indexed Job, judged with Kubernetes' own messages.

/// How many indexes a list such as `1,3-5` names. They must rise, and stay below `completions`.
pub(super) fn count(list: &str, completions: i64) -> Result<i64, String> {
    let mut total = 0;
    let mut previous = None;
    for interval in list.split(',').filter(|_| !list.is_empty()) {
        if interval.matches('-').count() > 1 {
            return Err(format!(
                "the fragment {interval:?} violates the requirement that an index interval can have at most two parts \
                 separated by '-'"
            ));
        }
        let mut first = None;
        for text in interval.split('-') {
            let index: i64 =
                text.parse().map_err(|_| format!("cannot convert string to integer for index: {text:?}"))?;
            if index >= completions {
                return Err(format!("too large index: {text:?}"));
            } else if let Some(previous) = previous.filter(|previous| *previous >= index) {
                return Err(format!("non-increasing order, previous: {previous}, current: {index}"));
            }
            // The start of an interval counts for one, and its end for all that follow the start.
            total += first.map_or(1, |first| index - first);
            first = Some(index);
            previous = Some(index);
        }
    }
    Ok(total)
}
