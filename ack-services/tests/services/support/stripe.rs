//! A customer of the test's own at localstripe.

use serde_json::Value;

use super::{env, http};

pub(crate) const KEY: &str = "sk_test_12345";
pub(crate) const GOOD_CARD: &str = "4242424242424242";

/// A GET if there is no form.
pub(crate) async fn call(path: &str, form: &str) -> Value {
    let url = format!("{}{path}", env("ACK_TEST_STRIPE"));
    let request =
        if form.is_empty() { http().get(url) } else { http().post(url).body(form.to_owned()) };
    let request =
        request.bearer_auth(KEY).header("content-type", "application/x-www-form-urlencoded");
    let text = request.send().await.unwrap().error_for_status().unwrap().text().await.unwrap();
    serde_json::from_str(&text).unwrap_or_default()
}

pub(crate) struct Customer {
    pub(crate) id: String,
    pub(crate) card: String,
}

impl Customer {
    pub(crate) async fn with_card(number: &str) -> Self {
        let id_of = |object: Value| object["id"].as_str().unwrap().to_owned();
        let id = id_of(call("/v1/customers", "description=test").await);
        let form = format!(
            "type=card&card[number]={number}&card[exp_month]=12&card[exp_year]=2099&card[cvc]=123"
        );
        let card = id_of(call("/v1/payment_methods", &form).await);
        call(&format!("/v1/payment_methods/{card}/attach"), &format!("customer={id}")).await;
        Self { id, card }
    }

    /// What was taken and what was returned, for each charge that succeeded.
    pub(crate) async fn charges(&self) -> Vec<(u64, u64)> {
        let list = call(&format!("/v1/charges?customer={}&limit=100", self.id), "").await;
        let charges =
            list["data"].as_array().unwrap().iter().filter(|c| c["status"] == "succeeded");
        charges
            .map(|c| (c["amount"].as_u64().unwrap(), c["amount_refunded"].as_u64().unwrap()))
            .collect()
    }
}
