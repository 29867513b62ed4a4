//! Polls futures by hand.

use std::pin::Pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};

pub fn poll<F: Future + Unpin>(future: &mut F, waker: &Waker) -> Poll<F::Output> {
    Pin::new(future).poll(&mut Context::from_waker(waker))
}

/// A waker that sends on a channel each time that it is woken, and then calls `after`.
pub fn channel_waker(after: fn()) -> (Waker, mpsc::Receiver<()>) {
    struct Sending(mpsc::Sender<()>, fn());

    impl Wake for Sending {
        fn wake(self: Arc<Self>) {
            self.0.send(()).unwrap();
            self.1();
        }
    }

    let (sender, woken) = mpsc::channel();
    (Arc::new(Sending(sender, after)).into(), woken)
}
