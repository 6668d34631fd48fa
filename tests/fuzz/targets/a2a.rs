#![no_main]
ack_fuzz::target!(a2a);
