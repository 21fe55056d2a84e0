//! The ASCII fallback. It rewrites a finished frame, so no widget has to know about it.

use ratatui::buffer::Buffer;

pub fn to_ascii(buffer: &mut Buffer) {
    for cell in &mut buffer.content {
        if !cell.symbol().is_ascii() {
            let glyph = cell.symbol().chars().next().unwrap_or(' ');
            cell.set_char(stand_in(glyph));
        }
    }
}

fn stand_in(glyph: char) -> char {
    match glyph {
        '╭' | '╮' | '╰' | '╯' | '└' | '┤' | '├' | '▓' => '+',
        '─' | '–' | '▃' | '▄' => '-',
        '━' | '▅' | '▆' | '≈' => '=',
        '│' => '|',
        '┃' | '▇' | '█' | '■' => '#',
        '▁' => '_',
        '·' | '┄' | '…' | '▂' | '░' => '.',
        '┊' | '▒' => ':',
        '●' | '✓' => '*',
        '○' => 'o',
        '◆' => '%',
        '×' => 'x',
        '▲' | '↑' => '^',
        '▼' | '▾' | '↓' => 'v',
        '▌' | '▶' | '▸' | '→' | '≥' | '›' => '>',
        '←' | '≤' => '<',
        '\u{2800}'..='\u{28ff}' => match (glyph as u32 & 0xff).count_ones() {
            0 => ' ',
            1..=2 => '_',
            3..=5 => '.',
            _ => ':',
        },
        _ => '?',
    }
}
