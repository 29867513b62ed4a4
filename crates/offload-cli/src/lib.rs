//! The offload command: lists, checks and inspects.
