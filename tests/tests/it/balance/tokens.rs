//! Top-ups and single calls that are paid over x402 and MPP, against the stand-in for a chain.

use ack_axum::{AckMeterLayer, AckPayLayer, Code, Rate};
use axum::Router;

use super::kit::{charged, told, uses, work};
use crate::protocols::kit::{Market, WRAPPERS, report};

fn layer(m: &Market, balance: &str) -> AckMeterLayer {
    let rate = Rate::per(1, "unit", "0.0002 USD").unwrap().at_most(100).balance(balance).unwrap();
    AckMeterLayer::new(&m.world.server, rate.top_up_by(m.price(&m.chain.terms())).unwrap()).unwrap()
}

fn app(m: &Market, layer: AckMeterLayer) -> Router {
    m.world.app(work).layer(layer).layer(m.world.id().optional())
}

#[tokio::test]
async fn a_transfer_tops_up_one_balance_of_one_caller_once() {
    for wrapper in WRAPPERS {
        let m = Market::new().await;
        let (w, app, other) =
            (&m.world, app(&m, layer(&m, "default")), app(&m, layer(&m, "other")));
        let paid = m.cheque(&app, &uses(5).signed(&w.alice)).await.on(wrapper, &uses(5));
        for left in ["0.049 USD", "0.048 USD"] {
            let seen = w.serves(&app, paid.signed(&w.alice)).await;
            assert_eq!(told(&seen), charged("0.001 USD", left), "{wrapper:?}");
        }
        let priced = AckPayLayer::new(&w.server, m.price(&m.chain.terms()));
        let priced = w.app(report).layer(priced).layer(w.id());
        for (app, caller) in [(&app, &w.party()), (&other, &w.alice), (&priced, &w.alice)] {
            let seen = paid.signed(caller).send(app).await;
            assert!(matches!(seen.status, 402 | 409), "{wrapper:?}: {}", seen.text);
        }
        assert_eq!(m.sales_and_runs(), (1, 2));
        assert_eq!(told(&uses(5).signed(&w.alice).send(&other).await).1, "0.00 USD");
    }
}

#[tokio::test]
async fn a_stock_client_buys_one_call_and_its_payment_tops_nothing_up() {
    for wrapper in WRAPPERS {
        let m = Market::new().await;
        let (w, fixed) = (&m.world, m.price(&m.chain.terms()));
        let app = app(&m, layer(&m, "default").or_each_call(fixed));
        let paid = m.paid(&app, wrapper, &uses(5)).await;
        assert_eq!(paid.clone().send(&app).await.status, 200, "{wrapper:?}");
        let seen = paid.signed(&w.alice).send(&app).await;
        assert!(matches!(seen.status, 402 | 409), "{wrapper:?}: {}", seen.text);
        assert_eq!(m.sales_and_runs(), (1, 1));
        w.refuses(&app, uses(5).signed(&w.alice), Code::PaymentRequired, "too small").await;
    }
}
