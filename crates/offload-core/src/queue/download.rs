//! Downloads that a task can await.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytemuck::Pod;

use crate::memory::allocate::try_to_vec;
use crate::{AnyQueue, FenceFuture, HostBuffer, Result, Source};

/// A copy on its way to the host, from [`AnyQueue::download_async`]. Dropping it cancels the wait,
/// and its memory is freed once the copy is done.
#[derive(Debug)]
#[must_use = "the elements are lost unless the download is awaited"]
pub struct Download<T> {
    arrival: FenceFuture,
    landing: HostBuffer<T>,
}

impl AnyQueue {
    /// Queues a copy of `source` to the host, and returns its elements as a future.
    ///
    /// The copy lands in pinned memory from the pool.
    ///
    /// # Errors
    ///
    /// As [`copy`](Self::copy). The failure of the work is the future's result.
    pub fn download_async<T: Pod>(&self, source: impl Source<T>) -> Result<Download<T>> {
        let source = source.view();
        self.context.0.health.with_rollback(|| {
            let (mut landing, _) = self.context.alloc_pinned_as_left(source.len())?;
            self.copy(&mut landing, source)?;
            Ok(Download {
                arrival: self.fence()?.into_future(),
                landing,
            })
        })
    }
}

impl<T> Unpin for Download<T> {}

impl<T: Pod> Future for Download<T> {
    type Output = Result<Vec<T>>;

    fn poll(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Self::Output> {
        ready!(Pin::new(&mut self.arrival).poll(task))?;
        Poll::Ready(self.landing.read().and_then(try_to_vec))
    }
}
