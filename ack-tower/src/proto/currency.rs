//! The currencies whose decimals are known.

/// ISO 4217's list of 2026-01-01, by minor unit, and common tokens. Metals and units of account
/// have no minor unit there.
const BY_DECIMALS: [(u8, &str); 8] = [
    (
        2,
        "USD EUR AED AFN ALL AMD AOA ARS AUD AWG AZN BAM BBD BDT BMD BND BOB BOV BRL BSD BTN BWP \
         BYN BZD CAD CDF CHE CHF CHW CNY COP COU CRC CUP CVE CZK DKK DOP DZD EGP ERN ETB FJD FKP \
         GBP GEL GHS GIP GMD GTQ GYD HKD HNL HTG HUF IDR ILS INR IRR JMD KES KGS KHR KPW KYD KZT \
         LAK LBP LKR LRD LSL MAD MDL MGA MKD MMK MNT MOP MRU MUR MVR MWK MXN MXV MYR MZN NAD NGN \
         NIO NOK NPR NZD PAB PEN PGK PHP PKR PLN QAR RON RSD RUB SAR SBD SCR SDG SEK SGD SHP SLE \
         SOS SRD SSP STN SVC SYP SZL THB TJS TMT TOP TRY TTD TWD TZS UAH USN UYU UZS VED VES WST \
         XAD XCD XCG YER ZAR ZMW ZWG",
    ),
    (6, "USDC USDT EURC PYUSD"),
    (0, "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF"),
    (3, "BHD IQD JOD KWD LYD OMR TND"),
    (4, "CLF UYW"),
    (8, "BTC"),
    (9, "SOL"),
    (18, "DAI ETH"),
];

const WITHOUT_MINOR_UNIT: &str = "XAG XAU XBA XBB XBC XBD XDR XPD XPT XSU XTS XUA";

fn lists(codes: &str, currency: &str) -> bool {
    codes.split(' ').any(|code| code.eq_ignore_ascii_case(currency))
}

pub(super) fn usual_decimals(currency: &str) -> Option<u8> {
    // Both words of an amount are looked up, and one of them is its number.
    if !currency.starts_with(|first: char| first.is_ascii_alphabetic()) {
        return None;
    }
    let listed = BY_DECIMALS.iter().find(|(_, codes)| lists(codes, currency));
    listed
        .map(|(decimals, _)| *decimals)
        .or_else(|| lists(WITHOUT_MINOR_UNIT, currency).then_some(0))
}
