//! Text that was meant for another window changes nothing, and a deliberate answer still does.

use std::time::Duration;

use crossterm::event::{KeyCode, KeyEvent};
use lagtop_common::model::GroupKind;

use super::{Desk, Effect, Event, Guards, changes::UNTOUCHED};
use crate::state::{Dialog, Stage};

const WORDS: &str = "proxy DynamoDB Rely hey guys Rewrite it Delay Ready Deploy Reply Retry Really Rally Day ugly \
    xray yes you why way we will buy busy July query galaxy sixty Dyson Relay Rhythm Reyes Rewind RELAY ReLy \
    ReLF Roy Ray Rsync okay sorry today the lag is very high on my side can anyone check Kafka now thank \
    kubectl sudo exit cd ls -la git push 42 15m 08:02 /tmp/x y/n :wq LGTM FYI";
/// The keys that open, steer and answer a dialog.
const LOADED: &str = "RDxucvelhtaosgmdjkywLFyw15 \n";
const MILLIS: fn(u64) -> Duration = Duration::from_millis;

impl Desk {
    /// Stopped, running, or running on KIP-848; each with a change to undo.
    async fn in_scene(scene: u8) -> Self {
        let mut desk = Self::billing(Guards::default());
        desk.work("R o 5 0 enter (y)").await;
        if scene > 0 {
            desk.cluster.state().start("billing");
        }
        if scene > 1 {
            desk.cluster.state().group("billing").kind = GroupKind::Consumer;
        }
        desk.cluster.state().snapshot.taken_at = desk.state.now;
        desk.poll();
        desk
    }

    /// Fails on any change. Returns whether an answer's letter fell on a preview.
    async fn type_text(&mut self, text: &str, mut gap: impl FnMut() -> Duration) -> bool {
        let is_harmless =
            |effect: &Effect| !matches!(effect, Effect::Apply(..) | Effect::Abort(..));
        let mut was_close = false;
        for letter in text.chars() {
            was_close |= self.state.pauses.asking.is_some() && "ywLF".contains(letter);
            self.send(Event::Key(KeyEvent::from(match letter {
                '\n' => KeyCode::Enter,
                letter => KeyCode::Char(letter),
            })));
            assert!(self.effects.iter().all(is_harmless), "{text:?}");
            self.answer().await;
            assert!(self.wait(gap()).effects.iter().all(is_harmless), "{text:?}");
        }
        self.wait(Duration::from_mins(1));
        assert!(self.effects.iter().all(is_harmless), "{text:?}");
        was_close
    }
}

fn any_text(random: &mut fastrand::Rng) -> String {
    let words: Vec<_> = WORDS.split_whitespace().collect();
    let letters: Vec<_> = LOADED.chars().collect();
    let (count, ending) = (random.usize(1..=6), ["", "\n", ".", "?"][random.usize(..4)]);
    let word = |_| match random.bool() {
        true => words[random.usize(..words.len())].to_owned(),
        false => (0..random.usize(3..9))
            .map(|_| letters[random.usize(..letters.len())])
            .collect(),
    };
    Vec::from_iter((0..count).map(word)).join(" ") + ending
}

#[tokio::test]
async fn no_text_changes_anything_typed_at_any_pace_or_pasted() {
    let (mut random, mut close_calls) = (fastrand::Rng::with_seed(25), 0);
    for scene in 0..3 {
        let mut desk = Desk::in_scene(scene).await;
        let (before, feed) = (desk.commits(), desk.state.feed.clone());
        let known = WORDS.split_whitespace().chain(["hey guys", "Rewrite it\n"]);
        let mut texts = Vec::from_iter(known.map(str::to_owned));
        texts.extend((0..2_000).map(|_| any_text(&mut random)));
        for text in texts {
            desk.state.switch_to(desk.state.source.clone());
            desk.send(Event::Feed(feed.clone()));
            // A preview may have been left open. On that, a letter by itself is an answer.
            if text.trim_matches('\n').len() > 1 && random.u8(..4) == 0 {
                desk.work(["R e", "x", "u", "D", "R e (L)"][random.usize(..5)])
                    .await;
            }
            let paces = [0..=0, 150..=150, 400..=400, 0..=400];
            let pace = &paces[random.usize(..paces.len())];
            let gap = || MILLIS(random.u64(pace.clone()));
            close_calls += usize::from(desk.look().type_text(&text, gap).await);
        }
        assert_eq!(desk.commits(), before);
    }
    assert!(close_calls > 500, "only {close_calls} texts met a preview");
}

#[tokio::test]
async fn an_answer_is_offered_and_taken_once_there_was_time_to_read() {
    let mut desk = Desk::billing(Guards::default());
    assert!(!desk.work("R e").await.screen().contains("y apply"));
    desk.wait(MILLIS(700)).press("y").shows("y came too soon");
    desk.look().shows("y apply");
    desk.press("down y").shows("applying…");
    desk.wait(MILLIS(100)).press("enter").look().answer().await;
    assert_eq!(desk.commits(), [Some(10), Some(10), None]);
}

#[tokio::test]
async fn the_time_to_read_begins_when_the_preview_can_be_seen() {
    let mut desk = Desk::billing(Guards::default());
    desk.press("R e").look().answer().await;
    desk.press("y").look().answer().await;
    desk.resize(20, 5);
    desk.work("(y)").await.resize(120, 36);
    desk.press("y").look().answer().await;
    assert_eq!(desk.commits(), UNTOUCHED);
    let dialog = &desk.state.dialog;
    assert!(matches!(dialog, Some(Dialog::Change(it)) if matches!(it.stage, Stage::Preview(_))));
}

#[tokio::test]
async fn whatever_follows_an_answer_at_once_withdraws_it() {
    let key = |code| Event::Key(KeyEvent::from(code));
    for next in [
        key(KeyCode::Char('e')),
        key(KeyCode::Esc),
        Event::Paste("es".into()),
    ] {
        let mut desk = Desk::running();
        desk.work("R e").await.look().press("w").send(next);
        desk.look()
            .shows("another key followed w at once; nothing was changed");
        assert!(
            !desk
                .effects
                .iter()
                .any(|it| matches!(it, Effect::Apply(..)))
        );
    }
}
