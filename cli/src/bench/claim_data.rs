//! The data of a motor claim: about 2 KB of JSON, in which names, numbers and prose differ from claim to claim.

use fastrand::Rng;

const FIRST_NAMES: &str = "Amara Ben Carla Dmitri Elif Farid Grace Hugo Ines Jamal Keiko Liam Marta Nikhil Olga Pedro";
const LAST_NAMES: &str = "Adeyemi Brown Costa Dubois Evans Fischer Gupta Hansen Ivanov Jones Khan Lopez Murphy Novak";
const TOWNS: &str =
    "Leeds Bristol Cardiff Dundee Exeter Glasgow Hull Ipswich Luton Norwich Oxford Preston Swansea York";
const REGIONS: &str = "north south east west midlands scotland wales london";
const MAKES: &str = "Ford Toyota Volvo Renault Skoda Kia Honda Fiat Peugeot Nissan Mazda Audi";
const PARTS: &str = "bumper bonnet headlamp windscreen door mirror wing radiator tailgate wheel sill grille airbag";
const WORDS: &str = "the the the a a and and was was I I my my to to of on at in into from with when while after before \
    driver vehicle car van lorry cyclist passenger junction roundabout lane kerb lights signal traffic queue road bend \
    stopped turned braked reversed skidded waited pulled crossed struck scraped dented cracked called exchanged noticed \
    left right rear front nearside offside wet icy dark slowly suddenly behind ahead morning evening police witness \
    garage recovery photographs details injury damage warning speed parked overtaking visibility fog glare school bridge";

/// The same for the same number.
pub struct ClaimData(Rng);

impl ClaimData {
    pub fn of(number: usize) -> Self {
        Self(Rng::with_seed(number as u64))
    }

    fn one_of(&mut self, words: &'static str) -> &'static str {
        let rest = &words[self.0.usize(..words.len())..];
        rest.split(' ').nth(1).or(words.split(' ').next()).unwrap_or_default()
    }

    pub fn prose(&mut self, words: usize) -> String {
        Vec::from_iter((0..words).map(|_| self.one_of(WORDS))).join(" ")
    }

    fn name(&mut self) -> String {
        format!("{} {}", self.one_of(FIRST_NAMES), self.one_of(LAST_NAMES))
    }

    fn money(&mut self, most: u32) -> String {
        format!("{}.{}", self.0.u32(1..most), self.0.u32(1..10) * 11)
    }

    fn date(&mut self, years: std::ops::Range<u32>) -> String {
        format!("{}-{:02}-{:02}", self.0.u32(years), self.0.u32(1..13), self.0.u32(1..29))
    }

    fn person(&mut self) -> String {
        let (name, born, phone) = (self.name(), self.date(1950..2005), self.0.u32(..1_000_000_000));
        let email = format!("{}{}@example.com", name.to_lowercase().replace(' ', "."), self.0.u32(..100));
        let (house, street, town) = (self.0.u32(1..300), self.one_of(LAST_NAMES), self.one_of(TOWNS));
        let address = format!(r#"{{"street":"{house} {street} Road","town":"{town}"}}"#);
        format!(r#"{{"name":"{name}","born":"{born}","phone":"+447{phone:09}","email":"{email}","address":{address}}}"#)
    }

    fn damage(&mut self) -> String {
        let (part, code, cost) = (self.one_of(PARTS), self.0.u32(..), self.money(900));
        let (hours, replace, note) = (self.0.u32(1..9), self.0.bool(), self.prose(6));
        format!(
            r#"{{"part":"{part}","code":"{code:08X}","cost":{cost},"hours":{hours},"replace":{replace},"note":"{note}"}}"#
        )
    }

    fn document(&mut self) -> String {
        let (id, part, bytes) = (self.0.u64(..), self.one_of(PARTS), self.0.u32(50_000..5_000_000));
        format!(r#"{{"id":"{id:016x}","name":"{part}.jpg","bytes":{bytes},"received":"{}"}}"#, self.date(2026..2027))
    }

    /// The three values that are indexed, and the claimant's name.
    pub fn summary(&mut self) -> [String; 4] {
        [format!("P{:08}", self.0.u32(..100_000_000)), self.one_of(REGIONS).into(), self.money(20_000), self.name()]
    }

    /// Written as text, since the load generator shares its cores with what it measures.
    pub fn json(&mut self) -> String {
        let [policy, region, amount, handler] = self.summary();
        let (claimant, other) = (self.person(), self.person());
        let (make, year, miles, vin) =
            (self.one_of(MAKES), self.0.u32(2008..2027), self.0.u32(..150_000), self.0.u64(..));
        let (date, town, account) = (self.date(2026..2027), self.one_of(TOWNS), self.prose(70));
        let damage = [(); 5].map(|()| self.damage()).join(",");
        let documents = [(); 3].map(|()| self.document()).join(",");
        [
            format!(r#"{{"policy":"{policy}","region":"{region}","amount":{amount},"broker":"{handler}""#),
            format!(r#""claimant":{claimant},"other_driver":{other}"#),
            format!(r#""vehicle":{{"make":"{make}","year":{year},"miles":{miles},"vin":"{vin:017X}"}}"#),
            format!(r#""incident":{{"date":"{date}","town":"{town}","account":"{account}"}}"#),
            format!(r#""damage":[{damage}],"documents":[{documents}]}}"#),
        ]
        .join(",")
    }
}
