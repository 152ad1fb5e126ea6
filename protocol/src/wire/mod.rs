//! The text frames that a client and the relay exchange.
