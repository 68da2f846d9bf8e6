//! Making many requests at once, either all together or in batches that grow.

use futures_util::future::join_all;
use towtank_model::Result;

/// Batches stop doubling at this size.
const LARGEST_BATCH: usize = 500;

/// Acts on all the items at once, waits for all, and fails with the first failure.
pub(crate) async fn all<T, R>(items: impl IntoIterator<Item = T>, act: impl AsyncFn(T) -> Result<R>) -> Result<()> {
    // Only if it knows how many there are does `join_all` do without a task for each of a few.
    join_all(Vec::from_iter(items.into_iter().map(|item| act(item))))
        .await
        .into_iter()
        .try_for_each(|result| result.map(drop))
}

/// Acts on one item, then on two at once, then four, and stops after a batch with a failure.
///
/// Whatever refuses every request, such as a quota, then sees one and not hundreds.
pub(crate) async fn slow_start<T, R>(
    items: impl IntoIterator<Item = T>,
    act: impl AsyncFn(T) -> Result<R>,
) -> Result<()> {
    slow_start_among(items.into_iter().enumerate(), act).await
}

/// The same for some items of a longer list. Each comes with its place in that list, and is in the batch of that place.
pub(crate) async fn slow_start_among<T, R>(
    items: impl Iterator<Item = (usize, T)>,
    act: impl AsyncFn(T) -> Result<R>,
) -> Result<()> {
    let mut items = items.peekable();
    let mut size = 1;
    let mut end = 1;
    while items.peek().is_some() {
        all(std::iter::from_fn(|| items.next_if(|(place, _)| *place < end)).map(|(_, item)| item), &act).await?;
        size = LARGEST_BATCH.min(size * 2);
        end += size;
    }
    Ok(())
}
