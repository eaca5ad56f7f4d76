//! Latency and bandwidth against size, as SVG.

use std::error::Error;
use std::path::Path;

use plotters::prelude::*;

use super::measure::Row;

const PANEL: (u32, u32) = (560, 340);

/// Draws one pair of panels for each scenario.
pub fn draw(path: &Path, rows: &[Row]) -> Result<(), Box<dyn Error>> {
    let scenarios: Vec<_> = rows.chunk_by(|a, b| a.test == b.test).collect();
    let mut svg = String::new();
    {
        let page =
            SVGBackend::with_string(&mut svg, (2 * PANEL.0, scenarios.len() as u32 * PANEL.1)).into_drawing_area();
        page.fill(&WHITE)?;
        for (rows, panels) in scenarios.iter().zip(page.split_evenly((scenarios.len(), 2)).chunks(2)) {
            panel(&panels[0], rows, "median latency (us)", |row| row.latency_us)?;
            panel(&panels[1], rows, "bandwidth (GB/s)", |row| row.bandwidth_gb_s)?;
        }
        page.present()?;
    }
    Ok(std::fs::write(path, svg)?)
}

fn panel(
    area: &DrawingArea<SVGBackend<'_>, plotters::coord::Shift>,
    rows: &[Row],
    quantity: &str,
    value: fn(&Row) -> f64,
) -> Result<(), Box<dyn Error>> {
    // The axes are logarithmic, so a zero is drawn at their foot.
    let point = |row: &Row| (row.size.max(1) as f64, value(row).max(1e-4));
    let range = |axis: fn((f64, f64)) -> f64| {
        let values = rows.iter().map(point).map(axis);
        values.clone().fold(f64::MAX, f64::min) / 2.0..values.fold(0.0, f64::max) * 2.0
    };
    let Row { test, backend, pes, .. } = &rows[0];
    let mut chart = ChartBuilder::on(area)
        .caption(format!("{test}, {pes} PEs on {backend}"), ("sans-serif", 18))
        .margin(12)
        .x_label_area_size(40)
        .y_label_area_size(60)
        .build_cartesian_2d(range(|point| point.0).log_scale(), range(|point| point.1).log_scale())?;
    let plain = |value: &f64| format!("{}", (value * 1e4).round() / 1e4);
    chart
        .configure_mesh()
        .light_line_style(TRANSPARENT)
        .x_desc("size (bytes)")
        .y_desc(quantity)
        .x_label_formatter(&plain)
        .y_label_formatter(&plain)
        .draw()?;
    for (index, rows) in rows.chunk_by(|a, b| a.op == b.op).enumerate() {
        let style = Palette99::pick(index).filled().stroke_width(2);
        chart
            .draw_series(LineSeries::new(rows.iter().map(point), style).point_size(2))?
            .label(rows[0].op)
            .legend(move |(x, y)| PathElement::new([(x, y), (x + 16, y)], style));
    }
    chart.configure_series_labels().position(SeriesLabelPosition::UpperLeft).background_style(WHITE.mix(0.8)).draw()?;
    Ok(())
}
