//! The caller's side: signing, paying and talking A2A.
