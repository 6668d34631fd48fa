mod aftermath;
mod orders;
mod wallet;
