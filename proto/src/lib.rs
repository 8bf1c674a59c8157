//! Troupe's wire types, framing, settings and client connection.
