#![no_main]
ack_fuzz::target!(grant);
