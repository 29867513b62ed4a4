//! What the offload backends share: buffers, ordering, cleanup and errors.
