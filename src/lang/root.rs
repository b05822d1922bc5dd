//! Quantities defined by equations or by an optimum: `root`, `argmax` and `argmin`.

use super::resolve::{Frame, Resolver};
use super::syntax::{Form, Syntax};
use super::{Expr, Head, Var, Vars, intern};
use crate::number::Op;
use crate::{Error, Result};

pub const SOLVERS: [&str; 3] = ["root", "argmax", "argmin"];
pub const MOST_UNKNOWNS: usize = 10;

/// One unknown of a system. See [`Head::Root`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Root {
    /// Spare variables, which the node binds.
    pub unknowns: Vec<Var>,
    /// What the user calls them.
    pub names: Vec<&'static str>,
    /// The place of the unknown that is the node's value.
    pub which: usize,
    /// Whether there is one objective to maximise, in place of an equation for each unknown.
    pub is_maximum: bool,
    pub bounds: Vec<Bound>,
}

/// A bound on one unknown. Its value is free of the unknowns, and may be a statistic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Bound {
    /// The place of the unknown.
    pub unknown: usize,
    pub is_upper: bool,
    pub is_strict: bool,
}

impl Root {
    /// A node's arguments: the equations or the objective, and the values of the bounds.
    pub fn split<'e>(&self, args: &'e [Expr]) -> (&'e [Expr], &'e [Expr]) {
        args.split_at(args.len() - self.bounds.len())
    }

    /// The node for another unknown of the same system.
    pub fn node(&self, which: usize, args: &[Expr]) -> Expr {
        Expr::new(Head::Root(Box::new(Self { which, ..self.clone() })), args.to_vec())
    }

    /// Renames the unknowns to the last spare variables that capture nothing. A system then has one
    /// digest wherever it stands, and stays clear of [`Vars::fresh`], which starts from the first.
    fn renamed(mut self, mut args: Vec<Expr>) -> Result<Expr> {
        let mut taken: Vars = args.iter().map(Expr::vars).collect();
        for part in Expr::postorder(&args, |e| e.has(Vars::SPARE)) {
            if let Some(inner) = part.as_root().filter(|_| part.has(Vars::SPARE)) {
                taken = inner.unknowns.iter().fold(taken, |taken, &var| taken | var);
            }
        }
        let mut free: Vec<Var> = taken.fresh().collect();
        for unknown in &mut self.unknowns {
            let var = free.pop().ok_or_else(|| Error::input("roots nest too deeply"))?;
            args.iter_mut().for_each(|e| *e = e.substitute(*unknown, &var.into()));
            *unknown = var;
        }
        Ok(self.node(self.which, &args))
    }
}

impl Expr {
    pub fn as_root(&self) -> Option<&Root> {
        if let Head::Root(root) = self.head() { Some(root) } else { None }
    }
}

/// The error for a solver that is not the whole right side of a definition.
pub(super) fn misplaced(solver: &str) -> Error {
    Error::input(format!("`{solver}` is the whole of a definition, which names its unknown"))
        .cure(format!("define `b = {solver}(...)` with `let`, and write `b` here"))
}

impl Resolver<'_> {
    /// The unknown `name` among `names`, which `call`, a call of `solver` on `args`, defines.
    pub(super) fn root(
        &mut self,
        (name, names): (&str, &[String]),
        (solver, args): (&str, &[Syntax]),
        call: &Syntax,
        frame: &Frame,
    ) -> Result<Expr> {
        let is_maximum = solver != "root";
        let wanted = if is_maximum { 1 } else { names.len() };
        if args.iter().take_while(|arg| !is_inequality(arg)).count() != wanted {
            let what = if is_maximum { "one objective" } else { "one equation for each unknown" };
            let error = frame.error(call, format!("`{solver}` takes {what}, and then any bounds"));
            return Err(error.cure("write it as in `b, k = root(EQUATION, EQUATION, k > 0)`"));
        }
        let (targets, limits) = args.split_at(wanted);
        let ((mut parts, bounds), unknowns) = self.holding_all(names, |this, unknowns| {
            let mut parts = Vec::new();
            for syntax in targets {
                parts.push(match &syntax.form {
                    Form::Operator("==" | "=", sides) if !is_maximum => {
                        let mut side = |i| this.resolve_without(&sides[i], frame, Vars::SUBJECT);
                        side(0)?.binary(Op::Sub, side(1)?)
                    }
                    _ => this.resolve_without(syntax, frame, Vars::SUBJECT)?,
                });
            }
            let mut bounds = Vec::new();
            for syntax in limits.iter().flat_map(conjuncts) {
                let (bound, value) = this.bound(syntax, unknowns, frame)?;
                bounds.push(bound);
                parts.push(value);
            }
            Ok((parts, bounds))
        })?;
        let is_unused = |var: &Var| !parts[..wanted].iter().any(|e| e.has(*var));
        if let Some(place) = unknowns.iter().position(is_unused) {
            let message = format!("nothing here depends on the unknown `{}`", names[place]);
            return Err(frame.error(call, message).cure("name the unknowns on the left of `=`"));
        }
        if solver == "argmin" {
            parts[0] = -&parts[0];
        }
        let which = names.iter().position(|known| known == name).unwrap_or(0);
        let names = names.iter().map(|name| intern(name)).collect();
        let root = Root { unknowns, names, which, is_maximum, bounds };
        self.solved(&root, &parts).map_or_else(|| root.renamed(parts), Ok)
    }

    fn bound(&mut self, syntax: &Syntax, unknowns: &[Var], frame: &Frame) -> Result<(Bound, Expr)> {
        let refuse = || {
            let error =
                frame.error(syntax, "a bound compares one unknown with a value free of them");
            error.cure("write it as in `t >= 0` or `k < m`")
        };
        let Form::Operator(symbol @ ("<" | "<=" | ">" | ">="), sides) = &syntax.form else {
            return Err(refuse());
        };
        let mut side = |i| self.resolve_without(&sides[i], frame, Vars::SUBJECT);
        let (left, right) = (side(0)?, side(1)?);
        let place = |e: &Expr| unknowns.iter().position(|&var| *e.head() == Head::Var(var));
        let (unknown, value, is_upper) = match (place(&left), place(&right)) {
            (Some(unknown), _) => (unknown, right, symbol.starts_with('<')),
            (_, Some(unknown)) => (unknown, left, symbol.starts_with('>')),
            _ => return Err(refuse()),
        };
        if unknowns.iter().any(|&var| value.has(var)) {
            return Err(refuse());
        }
        Ok((Bound { unknown, is_upper, is_strict: !symbol.ends_with('=') }, value))
    }
}

fn is_inequality(syntax: &Syntax) -> bool {
    matches!(syntax.form, Form::Operator("<" | "<=" | ">" | ">=" | "and", _))
}

fn conjuncts(syntax: &Syntax) -> Vec<&Syntax> {
    match &syntax.form {
        Form::Operator("and", sides) => sides.iter().flat_map(conjuncts).collect(),
        _ => vec![syntax],
    }
}
