//! The client: an agent with a wallet, a budget and an owner.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use ack_axum::client::{Budget, Client, Order};
use ack_axum::proto::a2a::Message;
use ack_axum::proto::{Did, PaymentOption, PaymentRequest, Standing};
use ack_axum::{Agent, Code, Trust};
use axum::Router;
use serde_json::{Value, json};

use crate::bank::Bank;
use crate::model_host::ModelHost;
use crate::provider::{Provider, new_owner};
use crate::{Result, Site, step};

static TIMES_OWNER_WAS_ASKED: AtomicUsize = AtomicUsize::new(0);

pub(crate) struct Customer {
    agent: Agent,
    client: Client,
    trust: Trust,
}

async fn ask_owner(order: Order) -> bool {
    println!("  The agent asks its owner about {}, who agrees", order.option().amount());
    TIMES_OWNER_WAS_ASKED.fetch_add(1, Ordering::Relaxed);
    true
}

impl Customer {
    pub(crate) async fn start(folder: &Path, provider: &Provider) -> Result<Self> {
        let owner = new_owner()?;
        let (agent, _) = Site::open(folder, Some(owner.did())).await?.serve(Router::new());
        provider.enrol("customer's agent", &owner, &agent).await?;
        provider.ledger.deposit("opening balance", agent.did(), &"100 USD".parse()?).await?;
        let budget = Budget::per_day("50 USD")?.ask_above("10 USD", ask_owner)?;
        let client = Client::builder(&agent).wallet(provider.did(), budget).build()?;
        Ok(Self { agent, client, trust: provider.trust()? })
    }

    pub(crate) fn did(&self) -> &Did {
        self.agent.did()
    }

    pub(crate) async fn talks_to(&self, bank: &Bank) -> Result {
        let teller = self.client.a2a(bank.did(), self.trust.clone()).connect().await?;
        let is_the_banks = teller.peer().controller() == Some(&bank.owner);
        step(is_the_banks, "In a handshake, each proves its key and its owner to the other")?;
        let answer = teller.send(Message::user().with_text("When do you close?")).await?.text();
        step(
            answer.contains(self.did().as_str()),
            format!("A signed message gets a signed answer: {answer:?}"),
        )
    }

    pub(crate) async fn buys_a_statement(&self, bank: &Bank) -> Result {
        let url = format!("{}/statement", bank.url);
        let unpaid = Client::new(&self.agent).get(&url).send().await?.status();
        step(unpaid == 402, format!("Without a receipt: {unpaid}, and a signed quote"))?;

        let response = self.client.get(&url).send().await?.error_for_status().await?;
        let purchase = response.purchase().ok_or("the statement was free")?.clone();
        println!(
            "  The agent pays {}, and shows the receipt: {:?}",
            purchase.amount(),
            response.text().await?
        );

        let again = self.client.get(&url).receipt(purchase.receipt()).send().await?;
        let code = again.error_for_status().await.err().and_then(|error| error.code());
        step(code == Some(Code::ReceiptSpent), "The same receipt again is refused: receipt_spent")
    }

    pub(crate) async fn pays_an_invoice(&self, bank: &Bank) -> Result {
        let callback = format!("{}/paid", bank.url);
        let option = PaymentOption::new("usd", "4 USD".parse()?, bank.did().as_str())?;
        let request = PaymentRequest::new("payment-of-INV-7", [option])?
            .with_reference("INV-7")
            .with_service_callback(&callback);
        let purchase = self.client.pay_invoice(&request).await?;
        println!("  The agent signs a request for invoice INV-7, and pays {}", purchase.amount());

        // The payment service sends the receipt too. While the bank takes one copy, the other waits.
        let notice = json!({"receipt": purchase.receipt()});
        let status = crate::soon("the bank's answer", async || {
            let status = self.client.post(&callback).json(&notice).send().await?.status();
            Ok((status != 503).then_some(status))
        })
        .await?;
        step(status == 204, "The bank checks the receipt against its invoice, and takes it")
    }

    pub(crate) async fn buys_an_audit(&self, bank: &Bank) -> Result {
        let response = self.client.get(format!("{}/audit", bank.url)).send().await?;
        let audit = response.error_for_status().await?.text().await?;
        step(
            TIMES_OWNER_WAS_ASKED.load(Ordering::Relaxed) == 1,
            format!("The audit arrives: {audit:?}"),
        )
    }

    pub(crate) async fn buys_completions(&self, host: &ModelHost) -> Result {
        for (prompt, is_first) in [("Write me a poem", true), ("Another one, please", false)] {
            let chat = json!({"messages": [{"role": "user", "content": prompt}], "stream": true});
            let request = self.client.post(format!("{}/v1/chat/completions", host.url));
            let response = request.json(&chat).send().await?.error_for_status().await?;
            let top_up = response.purchase().map(|purchase| purchase.amount().clone());
            let paid = top_up.as_ref().map_or("pays nothing".into(), |it| format!("tops up {it}"));
            step(top_up.is_some() == is_first, format!("The agent asks {prompt:?}, and {paid}"))?;

            let (mut answer, mut standing) = (String::new(), None);
            for line in response.text().await?.lines() {
                let chunk = line.strip_prefix("data: ").unwrap_or_default();
                let chunk: Value = serde_json::from_str(chunk).unwrap_or_default();
                answer += chunk["choices"][0]["delta"]["content"].as_str().unwrap_or_default();
                standing = standing.or(Standing::from_comment(line)?);
            }
            let standing = standing.ok_or("the stream did not tell its charge")?;
            let (charge, left) = (standing.charge().ok_or("no charge")?, standing.balance());
            step(
                answer.ends_with(prompt),
                format!("{answer:?} costs {charge}, and leaves {left}"),
            )?;
        }
        Ok(())
    }
}
