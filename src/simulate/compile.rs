//! From expressions to straight-line programs on columns.
//!
//! A sum is known only after a pass over the sample's subjects, so nested sums take several passes.

use super::kernels::Kernel;
use super::machine::Layout;
use crate::lang::{Expr, Head, Var, Vars};
use crate::number::Op;
use crate::{Error, Result};
use dashu_ratio::RBig;
use foldhash::HashMap;

/// The variables of a subject, which have the first registers in this order.
pub const SUBJECT: [Var; 4] = [Var::A, Var::N, Var::Y, Var::S2];

/// The most tiles that are kept between passes, and the most columns of each besides variables.
const MOST_TILES_KEPT: u64 = 1024;
const MOST_KEPT: usize = 6;

/// Applies a kernel to registers. Unused arguments repeat the first.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub kernel: Kernel,
    pub args: [usize; 3],
    pub out: usize,
}

/// One visit to each of the sample's subjects.
#[derive(Debug, Default)]
pub struct Pass {
    /// Steps on what is already known of the sample.
    pub before: Vec<Step>,
    /// Steps on each tile of subjects.
    pub each: Vec<Step>,
    /// The registers in which `each` gathers its sums.
    pub sums: Vec<usize>,
}

/// Straight-line code on columns, in passes over the sample.
#[derive(Debug, Default)]
pub struct Program {
    pub registers: usize,
    pub constants: Vec<(usize, f64)>,
    pub passes: Vec<Pass>,
    /// The steps after the last pass, which are all there are if there is no sum.
    pub last: Vec<Step>,
    pub outputs: Vec<usize>,
    /// How many columns of each tile are kept for later passes. If none, tiles are supplied again.
    pub kept: usize,
}

/// What is known of a subexpression.
#[derive(Clone, Copy, Default)]
struct Facts {
    /// The passes that must come before it.
    passes: usize,
    /// Whether it depends on a variable with a density.
    is_continuous: bool,
    is_constant: bool,
    is_whole: bool,
    is_never_negative: bool,
}

/// Writes a program in which every value has a register of its own.
#[derive(Default)]
struct Writer {
    program: Program,
    facts: HashMap<Expr, Facts>,
    of_sample: HashMap<Expr, usize>,
    /// Forgotten after each pass.
    of_subject: HashMap<Expr, usize>,
    /// If values may be kept: those of earlier passes, with the pass and register of each.
    earlier: Option<HashMap<Expr, (usize, usize)>>,
    /// The values that are kept, in order.
    kept: Vec<Expr>,
}

impl Program {
    /// Compiles `roots`, which may hold numbers, operations, sums, lookups and a subject's
    /// variables. Values that depend on `discrete` variables alone can tie, so they count as equal
    /// when they differ only by rounding.
    pub fn new(roots: &[Expr], discrete: Vars) -> Result<Self> {
        Self::write(roots, discrete, Writer::default())
    }

    /// The same, for batches that are small enough to keep what later passes need.
    pub fn for_layout(roots: &[Expr], discrete: Vars, layout: Layout) -> Result<Self> {
        let variables = SUBJECT.iter().zip(0..).map(|(&var, register)| (var.into(), (0, register)));
        let earlier = (layout.tiles() <= MOST_TILES_KEPT).then(|| variables.collect());
        Self::write(roots, discrete, Writer { earlier, ..Writer::default() })
    }

    fn write(roots: &[Expr], discrete: Vars, mut writer: Writer) -> Result<Self> {
        writer.program.registers = SUBJECT.len();
        let order = Expr::postorder(roots, |_| true);
        order.iter().try_for_each(|e| writer.learn(e, discrete))?;
        let passes = roots.iter().map(|e| writer.facts[e].passes).max().unwrap_or(0);
        for pass in 1..=passes {
            let is_due = |e: &&Expr| *e.head() == Head::Sum && writer.facts[e].passes == pass;
            let sums: Vec<&Expr> = order.iter().filter(is_due).collect();
            writer.pass(&sums);
        }
        let mut pass = Pass::default();
        let outputs = roots.iter().map(|e| writer.value(e, &mut pass)).collect();
        let last = pass.before.into_iter().chain(pass.each).collect();
        Ok(Self { last, outputs, kept: writer.kept.len(), ..writer.program }.share_registers())
    }

    /// Renumbers the registers so that each is used again once its value is dead, to stay in cache.
    fn share_registers(mut self) -> Self {
        // The times at which each value is first written and last read. What a pass shares with
        // the steps outside it lives for the whole pass.
        let mut lives = vec![(usize::MAX, 0); self.registers];
        let mut touch = |register: usize, (from, to): (usize, usize)| {
            let (first, last) = &mut lives[register];
            (*first, *last) = ((*first).min(from), (*last).max(to));
        };
        let lasting = (0..SUBJECT.len()).chain(self.constants.iter().map(|c| c.0));
        lasting.for_each(|register| touch(register, (0, usize::MAX)));
        self.outputs.iter().for_each(|&register| touch(register, (usize::MAX, usize::MAX)));
        let passes =
            self.passes.iter().flat_map(|pass| [(&pass.before, false), (&pass.each, true)]);
        let (mut time, mut is_local) = (1, vec![false; self.registers]);
        for (steps, repeats) in passes.chain([(&self.last, false)]) {
            let whole = (time, time + steps.len());
            for step in steps {
                is_local[step.out] = repeats && !step.kernel.gathers();
                for register in step.args.into_iter().chain([step.out]) {
                    touch(
                        register,
                        if repeats && !is_local[register] { whole } else { (time, time) },
                    );
                }
                time += 1;
            }
            time += 1;
        }
        let mut order: Vec<usize> = (0..self.registers).collect();
        order.sort_by_key(|&register| lives[register].0);
        let (mut busy_until, mut renamed) = (Vec::new(), vec![0; self.registers]);
        for register in order {
            let (first, last) = lives[register];
            renamed[register] =
                busy_until.iter().position(|&end| end < first).unwrap_or_else(|| {
                    busy_until.push(0);
                    busy_until.len() - 1
                });
            busy_until[renamed[register]] = last;
        }
        let mut mentions: Vec<&mut usize> = self.outputs.iter_mut().collect();
        mentions.extend(self.constants.iter_mut().map(|c| &mut c.0));
        let mut steps: Vec<&mut Step> = self.last.iter_mut().collect();
        for pass in &mut self.passes {
            steps.extend(pass.before.iter_mut().chain(&mut pass.each));
            mentions.extend(&mut pass.sums);
        }
        mentions.extend(steps.into_iter().flat_map(|s| s.args.iter_mut().chain([&mut s.out])));
        mentions.into_iter().for_each(|register| *register = renamed[*register]);
        Self { registers: busy_until.len(), ..self }
    }
}

impl Writer {
    fn learn(&mut self, e: &Expr, discrete: Vars) -> Result<()> {
        let args: Vec<Facts> = e.args().iter().map(|arg| self.facts[arg]).collect();
        let mut facts = Facts {
            passes: args.iter().map(|arg| arg.passes).max().unwrap_or(0),
            is_continuous: args.iter().any(|arg| arg.is_continuous),
            is_constant: args.iter().all(|arg| arg.is_constant),
            is_whole: args.iter().all(|arg| arg.is_whole),
            is_never_negative: args.iter().all(|arg| arg.is_never_negative),
        };
        let Facts { is_whole, is_never_negative, .. } = facts;
        (facts.is_whole, facts.is_never_negative) = match e.head() {
            Head::Number(x) => (x.is_int(), *x >= RBig::ZERO),
            Head::Op(op) if op.is_comparison() => (true, true),
            Head::Op(Op::Add | Op::Mul | Op::Min | Op::If) => (is_whole, is_never_negative),
            Head::Op(Op::Max) => (is_whole, args.iter().any(|arg| arg.is_never_negative)),
            Head::Op(Op::Sub | Op::Neg) => (is_whole, false),
            Head::Op(Op::Div) => (false, is_never_negative),
            Head::Op(_) => (false, false),
            Head::Var(var) if SUBJECT.contains(var) => {
                (facts.is_constant, facts.is_continuous) = (false, !discrete.meets(*var));
                let is_count = matches!(*var, Var::N | Var::Y) && !facts.is_continuous;
                (is_count, is_count || *var == Var::S2)
            }
            Head::Sum => {
                (facts.is_constant, facts.passes) = (false, facts.passes + 1);
                (is_whole, is_never_negative)
            }
            Head::Lookup(_) if args.len() <= 3 => {
                facts.is_constant = false;
                (false, false)
            }
            _ => return Err(Error::out_of_reach(format!("`{e}` cannot be simulated"))),
        };
        self.facts.insert(e.clone(), facts);
        Ok(())
    }

    fn register(&mut self) -> usize {
        self.program.registers += 1;
        self.program.registers - 1
    }

    fn pass(&mut self, sums: &[&Expr]) {
        let mut pass = Pass::default();
        for sum in sums {
            let term = &sum.args()[0];
            let (kernel, args) = match term.as_op() {
                Some((Op::Mul, factors)) if !self.facts[term].is_constant => {
                    (Kernel::GatherProduct, self.values(factors, &mut pass))
                }
                _ => (Kernel::Gather, self.values(sum.args(), &mut pass)),
            };
            let out = self.register();
            pass.each.push(Step { kernel, args, out });
            pass.sums.push(out);

            self.of_sample.insert((*sum).clone(), out);
        }
        for (e, register) in self.of_subject.drain() {
            if let Some(earlier) = &mut self.earlier {
                earlier.entry(e).or_insert((self.program.passes.len(), register));
            }
        }
        self.program.passes.push(pass);
    }

    /// The kept column that holds `e`, if an earlier pass has worked it out and there is room.
    fn keep(&mut self, e: &Expr) -> Option<usize> {
        if let Some(column) = self.kept.iter().position(|kept| kept == e) {
            return Some(column);
        }
        let &(pass, register) = self.earlier.as_ref()?.get(e)?;
        let column = Some(self.kept.len()).filter(|&len| len < MOST_KEPT || e.args().is_empty())?;
        let steps = &mut self.program.passes.get_mut(pass)?.each;
        let after = steps.iter().position(|step| step.out == register).map_or(0, |made| made + 1);
        steps.insert(
            after,
            Step { kernel: Kernel::Keep(column), args: [register; 3], out: register },
        );
        self.kept.push(e.clone());
        Some(column)
    }

    fn values(&mut self, args: &[Expr], pass: &mut Pass) -> [usize; 3] {
        let registers: Vec<usize> = args.iter().map(|arg| self.value(arg, pass)).collect();
        [0, 1, 2].map(|i| *registers.get(i).or(registers.first()).unwrap_or(&0))
    }

    /// The register of `e`, after adding the steps that it needs to `pass`.
    fn value(&mut self, e: &Expr, pass: &mut Pass) -> usize {
        if let Some(&register) = self.of_sample.get(e).or(self.of_subject.get(e)) {
            return register;
        }
        let facts = self.facts[e];
        let (kernel, args) = match e.head() {
            _ if facts.is_constant => {
                let register = self.register();
                self.program.constants.push((register, e.constant()));
                self.of_sample.insert(e.clone(), register);
                return register;
            }
            _ if let Some(column) = self.keep(e) => (Kernel::Recall(column), &[][..]),
            Head::Op(Op::Near | Op::Whole) => return self.value(&e.args()[0], pass),
            Head::Op(op) => {
                // Looking for ties costs time, and these cannot miss one.
                let is_safe = match op {
                    Op::Add if facts.is_never_negative => true,
                    Op::Add | Op::Sub | Op::Less | Op::LessEq | Op::Equal => {
                        e.args().iter().all(|arg| self.facts[arg].is_whole)
                    }
                    _ => false,
                };
                Kernel::choose(*op, e.args(), !facts.is_continuous && !is_safe)
            }
            Head::Lookup(index) => (Kernel::Lookup(*index, e.args().len()), e.args()),
            head => return SUBJECT.iter().position(|var| *head == Head::Var(*var)).unwrap_or(0),
        };
        let step = Step { kernel, args: self.values(args, pass), out: self.register() };
        let (steps, known) = match e.has(Vars::SUBJECT) {
            true => (&mut pass.each, &mut self.of_subject),
            false => (&mut pass.before, &mut self.of_sample),
        };
        steps.push(step);
        known.insert(e.clone(), step.out);
        step.out
    }
}
