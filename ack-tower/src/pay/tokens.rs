//! Prices that can be paid in a token on an EVM chain.

#[cfg(feature = "x402")]
use serde_json::{Value, json};

use super::Price;
#[cfg(feature = "x402")]
use crate::Agent;
use crate::Error;
use crate::evm::Terms;
#[cfg(feature = "mpp")]
use crate::ways::mpp::sell::Mpp;
#[cfg(feature = "x402")]
use crate::ways::x402::{listing::Listing, sell::X402};

#[cfg(feature = "x402")]
impl Price {
    /// Lets x402's clients pay too, in version 2 and version 1. A price in `USD` is paid in USDC,
    /// one for one. Call it again for another token or chain, up to four.
    ///
    /// Those clients prove no identity, so the layer must be a
    /// [`bearer`](super::AckPayLayer::bearer) one to sell to them.
    ///
    /// Needs the feature `x402`.
    ///
    /// ```
    /// # use ack_tower::{Price, evm::Chain};
    /// let payee = Chain::base().usdc().pay_to("0x71C7656EC7ab88b098defB751B7401B5f6d8976F")?;
    /// let usdc = payee.facilitator("https://facilitator.example.com")?;
    /// let price = Price::new("0.05 USD", "did:web:receipts.example.com")?.or_x402(&usdc)?;
    /// # Ok::<(), ack_tower::Error>(())
    /// ```
    pub fn or_x402(self, terms: &Terms) -> Result<Self, Error> {
        let mut way = self.way::<X402>().cloned().unwrap_or_default();
        way.asks.add(terms, self.amounts())?;
        self.with_way(way)
    }

    /// A price that is paid over x402 and needs no receipt service. The amount may be as fine as
    /// the token, such as `"0.001 USDC"`.
    ///
    /// Needs the feature `x402`.
    pub fn by_x402(amount: &str, terms: &Terms) -> Result<Self, Error> {
        Self::of_amount(amount.parse()?).or_x402(terms)
    }

    /// Describes the route to x402's catalogues: in each 402, to the facilitator with each payment,
    /// and in [`catalog`]. The price must be payable over x402 already.
    ///
    /// Needs the feature `x402`.
    pub fn listed(self, listing: Listing) -> Result<Self, Error> {
        let no_x402 = || Error::invalid("only x402 has listings: call `or_x402` before `listed`");
        let way = self.way::<X402>().cloned().ok_or_else(no_x402)?;
        self.with_way(way.listed(listing)?)
    }
}

/// The routes of [listed](Price::listed) prices, in the form of x402's `GET /discovery/resources`.
///
/// Needs the feature `x402`.
///
/// ```
/// # use ack_tower::pay::{Listing, catalog};
/// # use ack_tower::{Agent, Price};
/// # fn publish(agent: &Agent, price: Price) -> Result<(), ack_tower::Error> {
/// let price = price.listed(Listing::new(http::Method::GET, "/report"))?;
/// println!("{}", catalog(agent, [&price])?);
/// # Ok(()) }
/// ```
#[cfg(feature = "x402")]
pub fn catalog<'a>(
    agent: &Agent,
    prices: impl IntoIterator<Item = &'a Price>,
) -> Result<Value, Error> {
    let item = |price: &Price| {
        let description = price.goods().description.as_deref();
        (price.way::<X402>().and_then(|way| way.catalog_item(agent, description))).ok_or_else(
            || {
                Error::invalid(
                    "a catalogue needs an agent with an origin, and `listed` on each price",
                )
            },
        )
    };
    let items: Vec<_> = prices.into_iter().map(item).collect::<Result<_, _>>()?;
    let pagination = json!({"limit": items.len(), "offset": 0, "total": items.len()});
    Ok(json!({"x402Version": 2, "items": items, "pagination": pagination}))
}

#[cfg(feature = "mpp")]
impl Price {
    /// Lets clients of the Machine Payments Protocol pay too, by its `evm` charge. A price in `USD`
    /// is paid in USDC, one for one. Call it again for another token or chain, up to four.
    ///
    /// Those clients prove no identity, so the layer must be a
    /// [`bearer`](super::AckPayLayer::bearer) one to sell to them.
    ///
    /// Needs the feature `mpp`.
    ///
    /// ```
    /// # use ack_tower::{Price, evm::Chain};
    /// let payee = Chain::base().usdc().pay_to("0x71C7656EC7ab88b098defB751B7401B5f6d8976F")?;
    /// let usdc = payee.facilitator("https://facilitator.example.com")?;
    /// let price = Price::new("0.05 USD", "did:web:receipts.example.com")?.or_mpp(&usdc)?;
    /// # Ok::<(), ack_tower::Error>(())
    /// ```
    pub fn or_mpp(self, terms: &Terms) -> Result<Self, Error> {
        let mut way = self.way::<Mpp>().cloned().unwrap_or_default();
        way.asks.add(terms, self.amounts())?;
        self.with_way(way)
    }

    /// A price that is paid over MPP and needs no receipt service. The amount may be as fine as
    /// the token, such as `"0.001 USDC"`.
    ///
    /// Needs the feature `mpp`.
    pub fn by_mpp(amount: &str, terms: &Terms) -> Result<Self, Error> {
        Self::of_amount(amount.parse()?).or_mpp(terms)
    }
}
