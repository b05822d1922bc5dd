//! Draws a plot as SVG.

use super::html::escape;
use super::plot::Trace;
use super::scale::Scale;
use super::terminal::wrap;
use super::{Mark, Plot, Point};
use foldhash::HashSet;
use unicode_width::UnicodeWidthStr;

const WIDTH: f64 = 660.0;
const PANEL_HEIGHT: f64 = 280.0;
/// The most room for the names of categories, across and down.
const NAME_WIDTH: f64 = 245.0;
const TALLEST: f64 = 1600.0;
const RIGHT: f64 = WIDTH - 30.0;
/// About the width of a character, and the height of a line.
const CHARACTER: f64 = 7.0;
const LINE: f64 = 18.0;
/// The most dots in one series.
const MOST_DOTS: usize = 4000;
/// Colours that stay apart under the common kinds of colour blindness, on white or black.
const COLOURS: [&str; Plot::MOST_SERIES] = [
    "#1a80c4",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#8866dd",
    "#bb4466",
    "#999933",
    "currentColor",
];

/// The rectangle in which the data are drawn.
struct PlotArea {
    across: Scale,
    down: Scale,
    /// Whether x, an axis of categories, runs down the side.
    is_turned: bool,
    left: f64,
    top: f64,
    height: f64,
}

impl Plot {
    /// The plot as an SVG document, which can also stand inside a page.
    pub fn svg(&self) -> String {
        let admitted = |p: &&Point| self.x.admits(p.x) && self.y.admits(p.y);
        let points = || self.series.iter().flat_map(|series| &series.points).filter(admitted);
        let heights = |p: &Point| {
            let (lower, upper) = p.interval.unwrap_or((p.y, p.y));
            [lower, p.y, upper]
        };
        let mut x = Scale::fit(&self.x, points().map(|p| p.x));
        if self.x.categories.is_empty() && self.series.iter().all(|s| s.mark == Mark::Joined) {
            x.tick_at(points().map(|p| p.x));
        }
        let y = Scale::fit(&self.y, points().flat_map(heights));
        let is_turned = !self.x.categories.is_empty();
        let (across, down) = if is_turned { (y, x) } else { (x, y) };
        let labels = || down.ticks.iter().map(|(_, label)| lines(label, NAME_WIDTH));
        let widest = labels().flatten().map(|line| line.width()).max().unwrap_or(0);
        let left = CHARACTER * widest as f64 + if is_turned { 14.0 } else { 44.0 };

        // Dots at whole numbers would hide each other, so each series stands a little aside.
        let count = self.series.iter().filter(|series| series.mark == Mark::Dots).count() as f64;
        let is_crowded = self.series.iter().all(|series| series.mark == Mark::Dots)
            && points().all(|p| p.x.fract() == 0.0);
        let step = if is_turned {
            7.0
        } else if is_crowded {
            (20.0 / count).min(6.0)
        } else {
            0.0
        };
        let row = (LINE * labels().map(|lines| lines.len()).max().unwrap_or(1) as f64)
            .max(step * count)
            + 12.0;
        let height =
            if is_turned { (row * down.ticks.len() as f64).min(TALLEST) } else { PANEL_HEIGHT };

        let title = lines(&self.title, 0.8 * RIGHT);
        let mut body = text(8.0, 24.0, r#"font-size="15" font-weight="bold""#, &title);
        let top = self.legend(8.0, 30.0 + LINE * title.len() as f64, &mut body);
        let panel = PlotArea { across, down, is_turned, left, top, height };
        let height = panel.axes(self, &mut body);
        for (i, (series, colour)) in self.coloured().enumerate() {
            let points: Vec<Point> = series.points.iter().filter(admitted).copied().collect();
            let aside = if series.mark != Mark::Dots {
                0.0
            } else {
                step * (i as f64 - (count - 1.0) / 2.0)
            };
            let (drawn, first) =
                (panel.series(series.mark, &points, colour), if is_turned { "0 " } else { "" });
            body += &format!("<g transform=\"translate({first}{aside:.1})\">\n{drawn}</g>\n");
        }
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {WIDTH} {height}\" \
             width=\"{WIDTH}\" height=\"{height}\" role=\"img\" font-size=\"13\" color=\"#222\" \
             fill=\"currentColor\" font-family=\"Helvetica, Arial, sans-serif\">\n<title>{}</title>\n\
             <rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n{body}</svg>\n",
            escape(&self.title)
        )
    }

    /// Each series and its colour. Reference lines without a name are grey.
    fn coloured(&self) -> impl Iterator<Item = (&Trace, &'static str)> {
        let mut colours = COLOURS.into_iter().cycle();
        self.series.iter().map(move |series| match series.mark {
            Mark::Dashes if series.name.is_empty() => (series, "#888"),
            Mark::Ring => (series, "currentColor"),
            _ => (series, colours.next().unwrap_or_default()),
        })
    }

    /// Draws the legend from the baseline `y` down, and says where the panel may start.
    fn legend(&self, left: f64, mut y: f64, body: &mut String) -> f64 {
        let named: Vec<_> =
            self.coloured().filter(|(s, _)| !s.name.is_empty() && !s.points.is_empty()).collect();
        let longest = named.iter().map(|(series, _)| series.name.chars().count()).max();
        let width = (CHARACTER * longest.unwrap_or(0) as f64 + 40.0).min(RIGHT - left);
        for row in named.chunks(((RIGHT - left) / width) as usize) {
            let mut tallest = 1;
            for (i, (series, colour)) in row.iter().enumerate() {
                let (x, name) = (left + width * i as f64, lines(&series.name, width - 30.0));
                let (ends, middle) = ([(x, y - 4.0), (x + 20.0, y - 4.0)], (x + 10.0, y - 4.0));
                *body += &marks(series.mark, &ends, &[middle], colour);
                *body += &text(x + 26.0, y, "", &name);
                tallest = tallest.max(name.len());
            }
            y += LINE * tallest as f64;
        }
        y - 6.0
    }
}

impl PlotArea {
    fn across(&self, x: f64) -> f64 {
        self.left + (RIGHT - self.left) * self.across.share(x).clamp(0.0, 1.0)
    }

    fn down(&self, y: f64) -> f64 {
        let share = self.down.share(y).clamp(0.0, 1.0);
        self.top + self.height * if self.is_turned { share } else { 1.0 - share }
    }

    fn place(&self, x: f64, y: f64) -> (f64, f64) {
        if self.is_turned { (self.across(y), self.down(x)) } else { (self.across(x), self.down(y)) }
    }

    /// Draws the grid and the labels that have room, and gives the height of the whole plot.
    fn axes(&self, plot: &Plot, body: &mut String) -> f64 {
        const CENTRED: &str = r#"text-anchor="middle""#;
        let (left, top, bottom) = (self.left, self.top, self.top + self.height);
        let ticks = &self.across.ticks;
        let widest = ticks.iter().map(|(_, label)| label.width()).max().unwrap_or(0);
        let gaps = ticks.windows(2).map(|pair| self.across(pair[1].0) - self.across(pair[0].0));
        let gap = gaps.fold(0.0, f64::max).max(1.0);
        // Evenly spaced labels are thinned evenly, and 0 is kept.
        let stride = ((CHARACTER * widest as f64 + 8.0) / gap).ceil() as usize;
        let zero = ticks.iter().position(|(x, _)| *x == 0.0).unwrap_or(0);
        let (mut grid, mut taken) = (String::new(), 0.0);
        for (i, (x, label)) in ticks.iter().enumerate() {
            let (x, reach) = (self.across(*x), CHARACTER * label.width() as f64 / 2.0 + 4.0);
            grid += &format!("M{x:.1} {top}V{bottom}");
            if i.abs_diff(zero) % stride == 0 && x - reach > taken && x + reach < WIDTH + 4.0 {
                *body += &text(x, bottom + LINE, CENTRED, &lines(label, WIDTH));
                taken = x + reach;
            }
        }
        let row = self.height / self.down.ticks.len().max(1) as f64;
        for (y, label) in self.down.ticks.iter().step_by((LINE / row).ceil().max(1.0) as usize) {
            let (y, mut label) = (self.down(*y), lines(label, NAME_WIDTH));
            label.truncate((row / LINE).max(1.0) as usize);
            // Lines run between categories, and through numbers.
            grid +=
                &format!("M{left} {:.1}H{RIGHT}", if self.is_turned { y - row / 2.0 } else { y });
            let first = y + 4.0 - LINE * (label.len() as f64 - 1.0) / 2.0;
            *body += &text(left - 7.0, first, r#"text-anchor="end""#, &label);
        }
        *body += &format!(
            "<path d=\"{grid}\" stroke=\"#888\" stroke-opacity=\"0.22\" fill=\"none\"/>\n"
        );
        *body += &format!(
            "<path d=\"M{left} {top}V{bottom}H{RIGHT}\" stroke=\"#888\" fill=\"none\"/>\n"
        );
        let (below, label) =
            (bottom + 2.0 * LINE + 6.0, if self.is_turned { &plot.y } else { &plot.x });
        *body += &text((left + RIGHT) / 2.0, below, CENTRED, &lines(&label.label, WIDTH)[..1]);
        if !self.is_turned {
            let upright = format!("{CENTRED} transform=\"rotate(-90)\"");
            *body +=
                &text(-(top + bottom) / 2.0, 20.0, &upright, &lines(&plot.y.label, WIDTH)[..1]);
        }
        below + 14.0
    }

    fn series(&self, mark: Mark, points: &[Point], colour: &str) -> String {
        let places: Vec<_> = points.iter().map(|p| self.place(p.x, p.y)).collect();
        let kept = spread(&places);
        let bar = |&i: &usize| {
            let (lower, upper) = points[i].interval.filter(|(a, b)| !a.is_nan() && !b.is_nan())?;
            let [from, to] = [lower, upper].map(|end| self.place(points[i].x, end));
            Some(format!("M{:.1} {:.1}L{:.1} {:.1}", from.0, from.1, to.0, to.1))
        };
        let bars: String = kept.iter().filter_map(bar).collect();
        let dots: Vec<_> = kept.iter().map(|&i| places[i]).collect();
        let bars = format!("<path d=\"{bars}\" stroke=\"{colour}\" stroke-width=\"1.3\"/>\n");
        bars + &marks(mark, &outline(&places), &dots, colour)
    }
}

/// The indices of at most [`MOST_DOTS`] places: one from each square of a grid, so outliers stay.
fn spread(places: &[(f64, f64)]) -> Vec<usize> {
    let (mut kept, mut side): (Vec<usize>, f64) = ((0..places.len()).collect(), 1.0);
    while kept.len() > MOST_DOTS {
        let mut seen = HashSet::default();
        kept.retain(|&i| seen.insert(((places[i].0 / side) as i32, (places[i].1 / side) as i32)));
        side += 1.0;
    }
    kept
}

/// The vertices of a line that can be told apart: the ends and extremes in each column of pixels.
fn outline(places: &[(f64, f64)]) -> Vec<(f64, f64)> {
    let vertices = |column: &[(f64, f64)]| {
        let by_height = |&i: &usize, &j: &usize| column[i].1.total_cmp(&column[j].1);
        let extremes = [(0..column.len()).min_by(by_height), (0..column.len()).max_by(by_height)];
        let mut kept: Vec<_> =
            extremes.into_iter().flatten().chain([0, column.len() - 1]).collect();
        kept.sort_unstable();
        kept.dedup();
        kept.into_iter().map(|i| column[i]).collect::<Vec<_>>()
    };
    places.chunk_by(|p, q| p.0.floor() == q.0.floor()).flat_map(vertices).collect()
}

/// A line through `vertices`, dots at `dots`, or both.
fn marks(mark: Mark, vertices: &[(f64, f64)], dots: &[(f64, f64)], colour: &str) -> String {
    let mut drawn = String::new();
    if mark == Mark::Ring {
        let ring = |(x, y): &(f64, f64)| {
            format!(
                "<circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"8.5\" fill=\"none\" stroke=\"{colour}\"/>\n"
            )
        };
        return dots.iter().map(ring).collect();
    }
    if mark != Mark::Dots {
        let points: String = vertices.iter().map(|(x, y)| format!("{x:.1},{y:.1} ")).collect();
        let dashes = if mark == Mark::Dashes { " stroke-dasharray=\"6 4\"" } else { "" };
        drawn += &format!(
            "<polyline points=\"{points}\" fill=\"none\" stroke=\"{colour}\" \
             stroke-width=\"2\"{dashes}/>\n"
        );
    }
    if matches!(mark, Mark::Dots | Mark::Joined) {
        let (size, opacity) = if dots.len() > 200 { (4, 0.55) } else { (7, 0.9) };
        let path: String = dots.iter().map(|(x, y)| format!("M{x:.1} {y:.1}h0")).collect();
        drawn += &format!(
            "<path d=\"{path}\" stroke=\"{colour}\" stroke-width=\"{size}\" \
             stroke-opacity=\"{opacity}\" stroke-linecap=\"round\"/>\n"
        );
    }
    drawn
}

/// A label in at most four lines of about `width` pixels.
fn lines(label: &str, width: f64) -> Vec<String> {
    let mut lines = wrap(&super::cell::one_line(label), (width / CHARACTER) as usize);
    if lines.len() > 4 {
        lines.truncate(4);
        lines[3].push('…');
    }
    lines
}

fn text(x: f64, y: f64, attributes: &str, lines: &[String]) -> String {
    let line = |(i, line): (usize, &String)| {
        let y = y + LINE * i as f64;
        format!("<text x=\"{x:.1}\" y=\"{y:.1}\" {attributes}>{}</text>\n", escape(line))
    };
    lines.iter().enumerate().map(line).collect()
}
