//! What each service is sent.

use serde_json::{Value, json};

use super::{
    super::{format::Format, pagerduty},
    *,
};

fn bodies(format: Format, notices: &[Notice]) -> Vec<Value> {
    let sender = Sender {
        cluster: "prod".into(),
        ..Sender::default()
    };
    let bodies = format.bodies(&sender, notices, "KEY");
    Vec::from_iter(bodies.iter().map(|it| serde_json::from_slice(it).unwrap()))
}

#[test]
fn a_url_tells_its_format() {
    for (url, format) in [
        ("hooks.slack.com/services/T/B/x", Format::Slack),
        ("hooks.slack.com/triggers/T/1/x", Format::Json),
        ("acme.webhook.office.com/webhookb2/x", Format::Teams),
        (
            "prod-1.westus.logic.azure.com:443/workflows/x",
            Format::Teams,
        ),
        ("a.1.environment.api.powerplatform.com/x", Format::Teams),
        ("Discord.com/api/webhooks/1/x", Format::Discord),
        ("discord.com/api/webhooks/1/x/slack", Format::Slack),
        (
            "chat.googleapis.com/v1/spaces/A/messages?key=x",
            Format::GoogleChat,
        ),
        ("events.eu.pagerduty.com/v2/enqueue", Format::PagerDuty),
        ("notdiscord.com/x", Format::Json),
        ("discord.com@example.com/discord.com", Format::Json),
    ] {
        assert_eq!(
            Format::of(&format!("https://{url}").parse().unwrap()),
            format,
            "{url}"
        );
    }
}

#[test]
fn a_routing_key_is_taken_out_of_its_url() {
    use secrecy::ExposeSecret;
    let split = |text| pagerduty::split(&pagerduty::url(text).parse().unwrap());
    for text in [
        "R0key",
        "https://events.pagerduty.com/integration/R0key/enqueue",
        "https://events.pagerduty.com/v2/enqueue?routing_key=R0key",
    ] {
        let (url, key) = split(text).unwrap();
        assert_eq!(url, "https://events.pagerduty.com/v2/enqueue");
        assert_eq!(key.expose_secret(), "R0key");
    }
    assert!(split("https://events.pagerduty.com/v2/enqueue").is_err());
}

#[test]
fn pagerduty_gets_a_new_alert_for_worse_trouble_and_every_alert_is_resolved() {
    let (mut mailbox, mut events) = (Mailbox::default(), Vec::new());
    let stalled = incident("注".repeat(9_000), 0);
    mailbox.tell(
        Incident {
            verdict: Verdict::Growing,
            ..stalled.clone()
        },
        at(0),
    );
    mailbox.tell(stalled.clone(), at(1));
    mailbox.resolve(&stalled, at(2));
    while let Next::Send(notices) = mailbox.next(at(2), None) {
        events.extend(bodies(Format::PagerDuty, &notices));
        mailbox.settle(&notices, None, at(2), 0.0);
    }
    let key = |index: usize| events[index]["dedup_key"].as_str().unwrap();
    assert!(key(0) == key(2) && key(1) == key(3) && key(0) != key(1) && key(0).len() <= 255);
    assert!(events[0]["payload"]["summary"].as_str().unwrap().len() <= 1_024);
    let facts = |it: &Value| {
        json!([
            it["routing_key"],
            it["event_action"],
            it["payload"]["severity"],
            it["payload"]["source"]
        ])
    };
    let expected = json!([
        ["KEY", "trigger", "warning", "prod"],
        ["KEY", "trigger", "critical", "prod"],
        ["KEY", "resolve", null, null],
        ["KEY", "resolve", null, null],
    ]);
    assert_eq!(Value::from_iter(events.iter().map(facts)), expected);
}

#[test]
fn a_chat_gets_only_its_own_fields_within_its_limit_and_no_markup() {
    for padding in [0, 9_000] {
        let name = |it| format!("<users/all>@everyone[a](b){}{it}", "_&".repeat(padding));
        let notices =
            Vec::from_iter((0..300).map(|it| Notice::opening(incident(name(it), 0), at(0))));
        for (format, fields, text, limit, markup) in [
            (Format::Slack, "text", "/text", 40_000, "<users"),
            (Format::GoogleChat, "text", "/text", 32_000, "<users"),
            (
                Format::Discord,
                "allowed_mentions content flags",
                "/content",
                2_000,
                "[a]",
            ),
        ] {
            let body = bodies(format, &notices).remove(0);
            let mut keys = Vec::from_iter(body.as_object().unwrap().keys().cloned());
            keys.sort();
            assert_eq!(keys.join(" "), fields);
            let text = body.pointer(text).unwrap().as_str().unwrap();
            assert!(
                text.starts_with("On prod, 300 incidents opened") && text.contains("more"),
                "{text}"
            );
            assert!(
                text.len() <= limit && !text.contains(markup) && !text.contains("[a]("),
                "{text}"
            );
        }
        assert_eq!(
            bodies(Format::Discord, &notices)[0]["allowed_mentions"],
            json!({"parse": []})
        );
        let teams = bodies(Format::Teams, &notices).remove(0);
        let blocks = teams["attachments"][0]["content"]["body"]
            .as_array()
            .unwrap();
        assert!(
            blocks.len() > 3
                && blocks
                    .iter()
                    .all(|it| it["inlines"][0]["type"] == "TextRun")
        );
        assert!(
            teams["type"] == "message" && teams.to_string().encode_utf16().count() * 2 < 28_000
        );
    }
}

#[test]
fn a_message_leads_with_the_wait_and_with_running_groups_and_new_trouble() {
    let now = 100_000;
    let group = |name: &str, since, has_members, verdict, lag| Incident {
        has_members,
        verdict,
        peak_lag: Some(lag),
        peak_age: Some(Duration::from_secs(360)),
        usual_age: Some(Duration::from_secs(5)),
        ..incident(name, since)
    };
    let mut mailbox = Mailbox::default();
    for junk in 0..600 {
        mailbox.tell(
            group(
                &format!("junk-{junk}"),
                0,
                false,
                Verdict::LosingData,
                1 << 30,
            ),
            at(now),
        );
    }
    mailbox.tell(
        group("died", now - 60, false, Verdict::NoConsumers, 5),
        at(now),
    );
    mailbox.tell(
        group("billing", now - 60, true, Verdict::Growing, 5),
        at(now),
    );
    let Next::Send(notices) = mailbox.next(at(now + 30), LULL) else {
        panic!("nothing is due")
    };
    let body = bodies(Format::Json, &notices).remove(0);
    let lines = Vec::from_iter(body["text"].as_str().unwrap().lines());
    let lead = "• billing's records have waited 6m (usually 5s): it has been falling behind since";
    assert!(
        lines[1].starts_with(lead) && lines[2].starts_with("• died's"),
        "{lines:#?}"
    );
    assert_eq!(body["group"], "billing");
}
