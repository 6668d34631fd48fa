mod aftermath;
mod orders;
mod received;
mod refunds;
mod stored;
mod untrusted;
mod wallet;
