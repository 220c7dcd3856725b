//! The stream of new cases.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use casework_service::engine::view::CaseView;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::desk::{Desk, tolerate};
use crate::client::Client;

/// The followed cases are this customer's, whom no service fails.
pub const REGULAR: &str = "C-1000";
/// The first cases come quickly, so that there is soon something to look at.
const RUSH: usize = 60;
const PAUSE_IN_RUSH: Duration = Duration::from_millis(120);
const PAUSE: Duration = Duration::from_millis(1500);
/// A demo that is forgotten stops growing here, after about four hours.
const MOST_CASES: usize = 10_000;

const STREETS: [&str; 5] = ["Mill Lane", "Station Road", "Church Street", "Orchard Way", "Harbour View"];
const PRODUCTS: [&str; 3] = ["fibre", "mobile", "office-network"];

/// The top-level cases that this demo has created on the real clock. It touches no others.
pub struct Ledger {
    /// A loan, an order and a claim.
    pub followed: [String; 3],
    others: Mutex<HashSet<String>>,
    client: Client,
}

impl Ledger {
    pub async fn open(desk: &Desk) -> Result<Self> {
        let client = desk.client(Some("front-desk"))?;
        let followed = [
            create(&client, loan(REGULAR, 240_000, "4 Mill Lane")).await?,
            create(&client, order(REGULAR, PRODUCTS[0])).await?,
            create(&client, claim(REGULAR)).await?,
        ];
        Ok(Self { followed, others: Mutex::default(), client })
    }

    pub async fn fill(&self) -> Result<()> {
        for number in 0..MOST_CASES {
            tokio::time::sleep(if number < RUSH { PAUSE_IN_RUSH } else { PAUSE }).await;
            let id = tolerate(create(&self.client, any_case(number)).await)?;
            self.others.lock().extend(id);
        }
        Ok(())
    }

    /// Whether a case's family is a followed one; `None` if it is not the demo's at all.
    pub fn is_followed(&self, case: &str) -> Option<bool> {
        let top = case.split('.').next()?;
        let is_followed = self.followed.iter().any(|id| id == top);
        (is_followed || self.others.lock().contains(top)).then_some(is_followed)
    }
}

/// A loan, an order and a claim in turn.
pub fn any_case(number: usize) -> Value {
    let customer = format!("C-{}", fastrand::u32(1001..1400));
    let address = format!("{} {}", fastrand::u32(1..90), pick(&STREETS));
    match number % 3 {
        0 => loan(&customer, fastrand::u32(16..60) * 5000, &address),
        1 => order(&customer, pick(&PRODUCTS)),
        _ => claim(&customer),
    }
}

pub fn pick<'a>(among: &[&'a str]) -> &'a str {
    among[fastrand::usize(..among.len())]
}

async fn create(client: &Client, case: Value) -> Result<String> {
    Ok(client.post::<CaseView>("/v1/cases", &case).await?.id)
}

fn loan(customer: &str, amount: u32, address: &str) -> Value {
    json!({"type": "Loan", "data": {"customer": customer, "amount": amount, "address": address}})
}

fn order(customer: &str, product: &str) -> Value {
    json!({"type": "Order", "data": {"customer": customer, "product": product}})
}

fn claim(customer: &str) -> Value {
    json!({"type": "Claim", "data": {"policy": format!("{customer}/home")}})
}
