//! The plots of the performance page, as SVG.

use std::path::Path;

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use rocshmem_benches::{Order, size_in_words};

use crate::Result;
use crate::cpu::PEER;
use crate::table::{self, Times};

const OURS: RGBColor = RGBColor(0, 114, 178);
const BARE: RGBColor = RGBColor(150, 150, 150);
const FONT: (&str, u32) = ("sans-serif", 15);

/// A bar for each case's ratio, and a mark for that of its bare version.
pub fn headline(path: &Path, ratios: &[(String, [f64; 2])]) -> Result<()> {
    let page = SVGBackend::new(path, (760, 90 + 24 * ratios.len() as u32)).into_drawing_area();
    page.fill(&WHITE)?;
    let (rows, all) = (ratios.len() as f64, ratios.iter().flat_map(|(_, both)| *both));
    let (least, most) = all.fold((0.5f64, 10f64), |(least, most), ratio| (least.min(ratio), most.max(ratio)));
    let ticks = (least..most * 1.5).log_scale().with_key_points(vec![0.5, 1.0, 2.0, 5.0, 10.0, 20.0, 50.0]);
    let mut chart = ChartBuilder::on(&page)
        .margin(15)
        .margin_left(190)
        .x_label_area_size(45)
        .build_cartesian_2d(ticks, rows..0.0)?;
    let title = format!("times as fast as {PEER} (a grey mark is the bare version)");
    let mut mesh = chart.configure_mesh();
    mesh.disable_y_mesh()
        .light_line_style(TRANSPARENT)
        .label_style(FONT)
        .x_desc(title)
        .x_label_formatter(&f64::to_string)
        .draw()?;
    for (row, (name, [ours, bare])) in (0..).map(f64::from).zip(ratios) {
        chart.draw_series([
            Rectangle::new([(1.0, row + 0.15), (*ours, row + 0.85)], OURS.filled()),
            Rectangle::new([(*bare, row + 0.05), (bare * 1.015, row + 0.95)], BARE.filled()),
        ])?;
        let (x, y) = chart.backend_coord(&(least, row + 0.5));
        let style = TextStyle::from(FONT).pos(Pos::new(HPos::Right, VPos::Center));
        page.draw_text(&format!("{name}: {}", table::ratio(*ours)), &style, (x - 8, y))?;
    }
    Ok(page.present()?)
}

/// A panel for each operation, with its ratios at every size.
pub fn sizes(path: &Path, sweeps: &[Vec<(Order, &Times)>]) -> Result<()> {
    let rows = sweeps.len().div_ceil(2);
    let page = SVGBackend::new(path, (900, 250 * rows as u32)).into_drawing_area();
    page.fill(&WHITE)?;
    for (sweep, panel) in sweeps.iter().zip(page.split_evenly((rows, 2))) {
        let line = |side: usize| {
            sweep.iter().filter_map(move |(order, times)| Some((order.bytes as f64, times.ratios()[side]?)))
        };
        let sizes = (8.0..f64::from(64 << 20))
            .log_scale()
            .with_key_points([3, 10, 15, 20, 25].map(|bits| f64::from(1 << bits)).into());
        let ratios = (0.5..32.0).log_scale().with_key_points(vec![0.5, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0]);
        let mut chart = ChartBuilder::on(&panel)
            .caption(format!("{}: times as fast as {PEER}", sweep[0].0.operation), FONT)
            .margin(14)
            .x_label_area_size(25)
            .y_label_area_size(35)
            .build_cartesian_2d(sizes, ratios)?;
        let size = |bytes: &f64| size_in_words(*bytes as usize);
        let mut mesh = chart.configure_mesh();
        mesh.light_line_style(TRANSPARENT)
            .label_style(FONT)
            .x_label_formatter(&size)
            .y_label_formatter(&f64::to_string)
            .draw()?;
        for (side, name, colour) in
            [(1, "bare", BARE), (0, "rocshmem-rs", OURS)].into_iter().filter(|row| line(row.0).next().is_some())
        {
            let style = colour.stroke_width(2);
            let series = chart.draw_series(LineSeries::new(line(side), style))?;
            series.label(name).legend(move |(x, y)| PathElement::new([(x, y), (x + 16, y)], style));
        }
        chart.configure_series_labels().position(SeriesLabelPosition::UpperRight).label_font(FONT).draw()?;
    }
    Ok(page.present()?)
}
