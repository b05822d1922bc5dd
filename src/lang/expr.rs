//! Checked expressions: immutable trees that share their subexpressions.

use super::{Root, Step, Symbol, Var, Vars, digest};
use crate::number::Op;
use dashu_ratio::RBig;
use foldhash::{HashMap, HashSet, HashSetExt};
use smallvec::SmallVec;
use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

/// What an expression does with its arguments, which are listed in square brackets.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Head {
    Number(RBig),
    Var(Var),
    Symbol(Box<Symbol>),
    Op(Op),
    /// `[x]`: the sum of x over the sample's subjects.
    Sum,
    /// `[x]`: the same for x in the design's columns alone: a constant.
    FixedSum,
    /// `[x]`: the product of x over the subjects.
    Prod,
    /// `[x, position]`: the value of x at a position from 1 to m among its sorted values. A position
    /// between whole numbers is interpolated.
    OrderStat,
    /// `[x]`: inside a sum, product or order statistic, x of the enclosing subject. The sum is then
    /// an expression of that subject too.
    Outer,
    /// `[x, count]`: the sum of x over a subject's observations, of which there are `count`.
    Total,
    /// `[x]`: the expectation.
    Expect,
    /// `[x, y]`: the covariance.
    Cov,
    /// `[x, event, keys...]`: the expectation of x given the event and the keys, which are
    /// expressions of one subject.
    Given,
    /// `[x, event, keys...]`: the same given the keys' values in the whole sample: a statistic.
    GivenSample,
    /// `[x, p, event]`: the least q with P[x ≤ q] ≥ p, given the event.
    Quantile,
    /// `[x]`: the limit in probability as m grows.
    Limit,
    /// `[x, y]`: the asymptotic covariance.
    ACov,
    /// `[x]`: the mean of the 1/m term of a statistic's stochastic expansion.
    ABias,
    /// `[x, p]`: the coefficient of m^−p in a constant that changes with m.
    Coefficient,
    /// `[equations or objective..., bounds' values...]`: one unknown of the only point within the
    /// bounds at which every equation is 0, or the objective is greatest (`argmin` negates it). Where
    /// there is no such point, or several, it has no value. The arguments are statistics or constants
    /// in the unknowns: spare variables, which the node binds. One within another may hold the
    /// outer one's unknowns. A linear system without bounds is read as its solution instead.
    Root(Box<Root>),
    /// `[x]`: 1 where x has a value, and otherwise 0.
    Defined,
    /// `[x]`: a derivative that has to wait until the brackets in x are worked out.
    Deriv(Var),
    /// `[a]`: π′/π in θ.
    PriorScore,
    /// A quantity that `efficiency` replaces before an engine sees it.
    Efficiency(Efficiency),
    /// `[keys...]`: the numbered function that an engine has been handed.
    Lookup(usize),
    /// A step of an exact plan. The arguments are its expressions, for walking and rewriting alone.
    Step(Box<Step>),
}

/// An efficiency bound, or a function that attains one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Efficiency {
    /// For `mu`, with sizes independent of `a`.
    Bound,
    /// `[a]`: the solution of the efficient-score equation.
    Psi,
    /// For `mu`, with any joint law of `a` and `N`.
    JointBound,
    /// `[u]`: for the sum of u, with these names of the prior free, or all of it if there are none.
    SumBound(Vec<String>),
    /// `[u]`: the influence function that attains that.
    SumInfluence(Vec<String>),
}

/// An expression. Equality, order and hash go by a 128-bit digest of its structure.
#[derive(Clone)]
pub struct Expr(Arc<Node>);

/// Most nodes have few arguments, which then need no allocation of their own.
pub(super) type Args = SmallVec<[Expr; 3]>;

struct Node {
    head: Head,
    args: Args,
    digest: u128,
    vars: Vars,
    height: u32,
    binders: u8,
}

impl Expr {
    /// Builds a node as it stands. [`Expr::op`] also simplifies.
    pub fn new(head: Head, args: impl IntoIterator<Item = Expr>) -> Self {
        Self::node(head, args.into_iter().collect())
    }

    pub(super) fn node(head: Head, args: Args) -> Self {
        let inner = args.iter().fold(Vars::NONE, |vars, arg| vars | arg.vars());
        let closed = inner.without(Vars::RANDOM) | Vars::MODEL;
        let vars = match &head {
            Head::Number(_) | Head::Op(_) | Head::Deriv(_) | Head::Lookup(_) => inner,
            Head::Symbol(_) => Vars::SYMBOL,
            Head::Var(var @ Var::Observation(..)) => Vars::OBSERVATION | *var,
            Head::Var(var) => Vars::from(*var),
            Head::Sum | Head::Prod | Head::OrderStat => {
                inner.without(Vars::RANDOM) | args[0].outer_vars() | Vars::SAMPLE | Var::M
            }
            Head::Outer => inner.without(Vars::SUBJECT) | Vars::OUTER,
            Head::Total => inner.without(Vars::OBSERVATION),
            Head::FixedSum => closed | Var::M,
            Head::Expect | Head::Cov | Head::Quantile => closed,
            Head::Given => closed | keys(&args),
            Head::GivenSample => {
                let own = if args[0].has(Vars::SUBJECT) { keys(&args) } else { Vars::NONE };
                closed | own | Vars::SAMPLE | Var::M
            }
            Head::Limit | Head::ACov | Head::ABias | Head::Coefficient => closed.without(Var::M),
            Head::Root(root) => {
                let own = if inner.meets(Vars::SAMPLE) { inner } else { inner | Vars::MODEL };
                own.without(root.unknowns.iter().copied().collect::<Vars>())
            }
            Head::Defined => inner | Vars::MODEL,
            Head::PriorScore | Head::Efficiency(Efficiency::Psi) => inner | Vars::MODEL,
            Head::Efficiency(Efficiency::SumInfluence(_)) => closed | Var::N | Var::Y,
            Head::Efficiency(_) => closed,
            Head::Step(step) if let Step::Moment(moment) = &**step => {
                let own = if moment.of.is_some() { inner.without(moment.var) } else { closed };
                own | Vars::MODEL | Vars::SYMBOL
            }
            Head::Step(step) => {
                inner.without(step.var().into_iter().collect::<Vars>() | Var::Argument)
                    | Vars::MODEL
            }
        };
        let digest = digest(&(&head, Digests(&args)));
        let height = 1 + args.iter().map(Self::height).max().unwrap_or(0);
        let own = match &head {
            Head::Step(step) if let Some(Var::Bound(number)) = step.var() => number + 1,
            _ => 0,
        };
        let is_open = vars.meets(Vars::RANDOM | Vars::SPARE | Vars::BOUND);
        let binders = if is_open { args.iter().map(Self::binders).fold(own, u8::max) } else { 0 };
        Self(Arc::new(Node { head, args, digest, vars, height, binders }))
    }

    /// The variables of the enclosing subject that `outer` brings into this term.
    fn outer_vars(&self) -> Vars {
        if !self.has(Vars::OUTER) {
            return Vars::NONE;
        }
        let parts = self.parts(|e| e.has(Vars::OUTER));
        let outers = parts.iter().filter(|e| *e.head() == Head::Outer);
        outers.map(|e| e.args()[0].vars().only(Vars::SUBJECT)).collect()
    }

    pub fn head(&self) -> &Head {
        &self.0.head
    }

    pub fn args(&self) -> &[Expr] {
        &self.0.args
    }

    pub fn digest(&self) -> u128 {
        self.0.digest
    }

    /// What the value depends on.
    pub fn vars(&self) -> Vars {
        self.0.vars
    }

    pub fn has(&self, vars: impl Into<Vars>) -> bool {
        self.vars().meets(vars)
    }

    pub fn height(&self) -> u32 {
        self.0.height
    }

    /// The lowest number above that of every bound variable that could capture a free one.
    pub fn binders(&self) -> u8 {
        self.0.binders
    }

    pub fn as_number(&self) -> Option<&RBig> {
        if let Head::Number(x) = self.head() { Some(x) } else { None }
    }

    pub fn as_integer(&self) -> Option<i64> {
        self.as_number().filter(|x| x.is_int())?.numerator().try_into().ok()
    }

    pub fn as_op(&self) -> Option<(Op, &[Expr])> {
        if let Head::Op(op) = self.head() { Some((*op, self.args())) } else { None }
    }

    /// Whether this is an operation that passes `test`.
    pub fn is_op(&self, test: impl FnOnce(Op) -> bool) -> bool {
        self.as_op().is_some_and(|(op, _)| test(op))
    }

    pub fn is(&self, value: i64) -> bool {
        self.as_integer() == Some(value)
    }

    /// The distinct subexpressions of `roots`, arguments first, entering only where `enter` holds.
    pub fn postorder(roots: &[Expr], enter: impl Fn(&Expr) -> bool) -> Vec<Expr> {
        let (mut seen, mut order) = (HashSet::with_capacity(28), Vec::with_capacity(28));
        let mut stack: SmallVec<[(&Expr, bool); 32]> =
            roots.iter().rev().map(|e| (e, false)).collect();
        while let Some((e, entered)) = stack.pop() {
            if entered {
                order.push(e.clone());
            } else if seen.insert(e.digest()) {
                stack.push((e, true));
                if enter(e) {
                    stack.extend(e.args().iter().rev().map(|arg| (arg, false)));
                }
            }
        }
        order
    }

    /// [`Expr::postorder`] of this expression alone, which comes last.
    pub fn parts(&self, enter: impl Fn(&Expr) -> bool) -> Vec<Expr> {
        Self::postorder(std::slice::from_ref(self), enter)
    }

    /// Whether `test` holds for this expression or any within it.
    pub fn contains(&self, test: impl Fn(&Expr) -> bool) -> bool {
        self.parts(|_| true).iter().any(test)
    }

    /// The same head on other arguments.
    pub fn with_args(&self, args: impl IntoIterator<Item = Expr>) -> Self {
        self.with(args.into_iter().collect())
    }

    fn with(&self, args: Args) -> Self {
        match self.head() {
            _ if *args == *self.args() => self.clone(),
            Head::Op(op) => Self::simplified(*op, args),
            Head::Step(step) => match step.with(&args) {
                Step::Entry { ref index, ref values }
                    if let Some(value) =
                        index.as_integer().and_then(|i| values.get(i as usize)) =>
                {
                    value.clone()
                }
                step => Self::node(Head::Step(Box::new(step)), args),
            },
            head => Self::node(head.clone(), args),
        }
    }

    /// Rebuilds from the top down. Where `rule` gives nothing, the arguments are rewritten.
    pub fn try_rewrite<E>(
        &self,
        rule: &mut impl FnMut(&Expr) -> Result<Option<Expr>, E>,
    ) -> Result<Expr, E> {
        fn walk<E>(
            e: &Expr,
            rule: &mut dyn FnMut(&Expr) -> Result<Option<Expr>, E>,
            done: &mut HashMap<u128, Expr>,
        ) -> Result<Expr, E> {
            if let Some(known) = done.get(&e.digest()) {
                return Ok(known.clone());
            }
            let result = match rule(e)? {
                Some(result) if result == *e && !e.has(Vars::MODEL) => return Ok(result),
                Some(result) => result,
                None if e.args().is_empty() => return Ok(e.clone()),
                None => {
                    let mut args = Args::new();
                    for arg in e.args() {
                        args.push(walk(arg, rule, done)?);
                    }
                    e.with(args)
                }
            };
            done.insert(e.digest(), result.clone());
            Ok(result)
        }
        walk(self, rule, &mut HashMap::default())
    }

    /// [`Expr::try_rewrite`] for a rule that cannot fail.
    pub fn rewrite(&self, mut rule: impl FnMut(&Expr) -> Option<Expr>) -> Expr {
        let Ok(result) = self.try_rewrite(&mut |e| Ok::<_, std::convert::Infallible>(rule(e)));
        result
    }

    /// Puts `value` for `var` wherever it is free. A subject's variable is not free in a `sum`
    /// or bracket, and a conditional bracket that has it as a key must be worked out first.
    pub fn substitute(&self, var: Var, value: &Expr) -> Expr {
        self.rewrite(|e| match e.head() {
            _ if !e.has(var) => Some(e.clone()),
            Head::Var(_) => Some(value.clone()),
            _ => None,
        })
    }

    /// [`Expr::substitute`] for each variable in turn.
    pub fn substitute_all(&self, values: &[(Var, Expr)]) -> Expr {
        values.iter().fold(self.clone(), |e, (var, value)| e.substitute(*var, value))
    }
}

/// The variables that a conditional bracket keeps.
fn keys(args: &[Expr]) -> Vars {
    args[2..].iter().map(Expr::vars).collect::<Vars>().without(Vars::OBSERVATION)
}

/// Expressions that hash by their whole digests.
struct Digests<'a>(&'a [Expr]);

impl Hash for Digests<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.iter().for_each(|e| state.write_u128(e.digest()));
    }
}

impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        self.digest() == other.digest()
    }
}

impl Eq for Expr {}

impl Ord for Expr {
    fn cmp(&self, other: &Self) -> Ordering {
        self.digest().cmp(&other.digest())
    }
}

impl PartialOrd for Expr {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Expr {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.digest() as u64);
    }
}
