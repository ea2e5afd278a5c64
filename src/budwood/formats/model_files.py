"""Read a model of RAxML, RAxML-NG, IQ-TREE, FastTree or pplacer, as a RAxML-NG string.

Values keep the file's digits. A matrix or term that is not understood stays in the string, so
that its parser refuses it by name.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from budwood.core.errors import InputError
from budwood.formats.files import FilePath, TextBlocks, held, naming
from budwood.formats.paml import parse_paml

LONGEST_MODEL = 10_000  # Characters; twice a protein matrix written with every digit.
_NUMBER = r"-?\d++\.?\d*+(?:[eE][-+]?\d++)?"
_ROW = rf"((?:[ \t]+{_NUMBER})+)"
BASE_PAIRS = ("ac", "ag", "at", "cg", "ct", "gt")
_PLACEHOLDER = "the file's gamma shape of 1.000000 is a placeholder, so it is fitted"
_NOT_FROM_A_LOG = "give them the partition file, bestModel or best_model.nex, not a log"
_FASTTREE_MATRICES = {
    "Jukes-Cantor": "JC",
    "Generalized Time-Reversible": "GTR",
    "Jones-Taylor-Thorton": "JTT",
    "Whelan-And-Goldman": "WAG",
    "Le-Gascuel 2008": "LG",
}


@dataclass(frozen=True)
class ModelFile:
    text: str
    notes: tuple[str, ...] = ()  # For the user, where the string is not simply the file's.
    fitted: bool = True  # False for a bare string; else a tree was fitted along with it.
    is_matrix: bool = False  # Its values belong to no tree, like those of a named matrix.


def read_model_file(path: FilePath) -> ModelFile:
    # Logs quote paths, in whatever encoding their machine had.
    with naming(path):
        text = "".join(held(TextBlocks(path, errors="replace"), "the file"))
        if text.lstrip().startswith("{"):
            return _read_pplacer(text)
        # Long lines list columns or trees; they and blank ones would only slow the patterns.
        lines = (line for line in text.split("\n") if line.strip())
        text = "".join(f"{line[: LONGEST_MODEL + 1]}\n" for line in lines)
        for mark, read in (
            (r"\A\s*+[\d.][-+\d.eE]*+\s++[\d.]", _read_paml),
            (r"This is RAxML version", _read_raxml),
            (r"^RAxML-NG v", _read_raxml_ng_log),
            (r"^IQ-TREE ", _read_iqtree),
            (r"^FastTree Version", _read_fasttree),
        ):
            if re.search(mark, text, re.MULTILINE):
                return read(text)
        return _read_best_model(text)


def _all(pattern: str, text: str) -> list[str]:
    return re.findall(pattern, text, re.MULTILINE)


def _last(pattern: str, text: str) -> str:
    """Return the last match's group, or an empty string."""
    return ["", *_all(pattern, text)][-1].strip()


def _required(pattern: str, text: str, what: str) -> str:
    found = _last(pattern, text)
    if not found:
        raise InputError(f"{what} is missing; is this the whole file of a finished run?")
    return found


def _braces(values: Sequence[str]) -> str:
    return "{" + "/".join(values) + "}"


def _term(name: str, values: str | Sequence[str]) -> str:
    """Return `name{a/b}`, or nothing if there are no values."""
    words = values.split() if isinstance(values, str) else values
    return name + _braces(words) if words else ""


def _free_rates(rates: Sequence[str], weights: Sequence[str]) -> str:
    return _term(f"+R{len(rates)}", rates) + _term("", weights)


def _split_name(name: str) -> tuple[str, str]:
    """Return a model's matrix, and those of its terms whose values the readers do not supply."""
    matrix, *terms = re.split(r"(?=[+*])", re.sub(r"\{.*?\}", "", name))
    known = r"\+(F[CEOQU]?|I[COU]?|G\d*[am]?|R\d*|BU?)"
    return matrix, "".join("+" + term[1:] for term in terms if not re.fullmatch(known, term))


def _written_as_gtr(matrix: str) -> tuple[str, ...]:
    return () if matrix == "GTR" else (f"the file's {matrix} is written as GTR with its six rates",)


def _refuse_partitions(count: int, advice: str = _NOT_FROM_A_LOG) -> None:
    if count > 1:
        raise InputError(
            f"the model has {count} partitions, which only place, profile and build take; {advice}"
        )


def _read_paml(text: str) -> ModelFile:
    rates, frequencies = parse_paml(text)
    text = _term("PROTGTR", rates) + _term("+FU", frequencies)
    return ModelFile(
        text,
        ("the matrix has no rates across columns; +G after its name adds them",),
        fitted=False,
        is_matrix=True,
    )


def _read_best_model(text: str) -> ModelFile:
    lines = ["".join(line.split()) for line in text.splitlines() if line.strip()]
    found = [
        re.fullmatch(r"([A-Za-z](?:[^=,{]|\{[^{}=]*+\}?)*+)(,[^={}]*+=[\d,/\\-]++)?", line)
        for line in lines
    ]
    if not found:
        raise InputError("this is not a model file: it is empty")
    if not all(found) or (len(found) > 1 and "=" not in text):
        raise InputError(
            "this is not a model file; give RAxML's info file, RAxML-NG's bestModel or log, "
            "IQ-TREE's .iqtree report, FastTree's -log file or a matrix in PAML's layout (numbers "
            "first); for a reference, also lines like GTR+G, gene = 1-300 or NEXUS with charsets"
        )
    _refuse_partitions(len(found), "give one model here, such as GTR+G or LG+G")
    assert found[0]
    return ModelFile(found[0][1], fitted=bool(found[0][2]))


def _read_raxml(text: str) -> ModelFile:
    _refuse_partitions(int(_last(r"^Using (\d{1,9}) distinct models", text) or 1))
    command = _last(r"^RAxML was called as follows:\s*(.*)", text)
    matrix = _required(r"^Substitution Matrix: *(\S+)", text, "the substitution matrix")
    kind = _required(r"^DataType: *(.+)", text, "the data type")
    if kind not in ("DNA", "AA"):
        raise InputError(f"a model for {kind} data is not supported")
    rates, frequencies, shape, invariant = _raxml_values(text)
    fixed = _last(r"(Using fixed base frequencies)", text)
    if matrix == "AUTO":
        matrix = _required(r"best-scoring AA model: (\S+)", text, "the chosen matrix")
        fixed = _last(r"best-scoring AA model: .* with (\w+) base", text).replace("empirical", "")
    notes = list(_written_as_gtr(matrix) if kind == "DNA" else ())
    if kind == "DNA" or matrix.startswith("GTR"):
        if not rates:
            raise InputError("the GTR rates are missing; `raxmlHPC -f e` prints them")
        matrix = _term("GTR" if kind == "DNA" else "PROTGTR", rates)
    terms = [matrix, "" if fixed else _term("+FU", frequencies) or "+FC", _term("+IU", invariant)]
    gamma = "+G4a" if "-u" in command.split() else "+G4m"
    if shape == "1.000000":
        terms.append(gamma)
        notes.append(_PLACEHOLDER)
    else:
        terms.append(_term(gamma, shape))
    if "ASC_" in command:
        terms.append("+ASC")
    return ModelFile("".join(terms), tuple(notes))


def _raxml_values(text: str) -> tuple[list[str], list[str], str, str]:
    """Return rates, frequencies, shape and invariant share, from either of the two layouts."""
    _, evaluated, block = text.rpartition("Model Parameters of Partition")
    if evaluated:
        return (
            _all(rf"^rate \w <-> \w: *({_NUMBER})", block),
            _all(rf"^freq pi\(\w\): *({_NUMBER})", block),
            _required(rf"^alpha: *({_NUMBER})", block, "the gamma shape"),
            _last(rf"^invar: *({_NUMBER})", block),
        )
    best = _last(r"thorough Optimization on tree (\d+)", text)
    line = _last(rf"^Inference\[{best}\]: Time.*\s*(alpha\[0\].*)", text) or _required(
        r"(alpha\[0\].*)", text, "the line of fitted values, alpha[0]"
    )
    frequencies = _last(rf"base freqs\[0\]:{_ROW}", line) or _last(
        rf"^Base frequencies:{_ROW}", text
    )
    return (
        _last(rf"rates\[0\] ac ag at cg ct gt:{_ROW}", line).split(),
        frequencies.split(),
        _required(rf"alpha\[0\]: *({_NUMBER})", line, "the gamma shape"),
        _last(rf"invar\[0\]: *({_NUMBER})", line),
    )


def _read_raxml_ng_log(text: str) -> ModelFile:
    _refuse_partitions(len(set(_all(r"^\s*Partition (\d+):", text))))
    matrix, others = _split_name(_required(r"^Model: *(\S+)", text, "the model's name"))
    block = text.partition("Optimized model parameters:")[2]
    rates = _required(rf"Substitution rates.*?:{_ROW}", block, "the list of optimized parameters")
    notes = _written_as_gtr(matrix) if len(rates.split()) == 6 else ()
    if len(rates.split()) == 6:
        matrix = _term("GTR", rates)
    elif matrix == "PROTGTR":
        matrix = _term(matrix, rates)
    elif _last(r"Substitution rates \((user)\)", block):
        matrix = _term("PROTGTR", rates)
    own = not matrix.endswith("}") and _last(r"Base frequencies \((model)\)", block)
    variation = _last(r"Rate heterogeneity: *(.*)", block)
    if gamma := re.match(rf"GAMMA \((\d+) cats, (\w+)\).*?alpha: *({_NUMBER})", variation):
        variation = _term(f"+G{gamma[1]}{'a' if gamma[2] == 'median' else 'm'}", gamma[3])
    else:
        weights = _all(rf"\(({_NUMBER}),", variation)
        variation = _free_rates(_all(rf",({_NUMBER})\)", variation), weights)
    terms = [
        matrix,
        "" if own else _term("+FU", _last(rf"Base frequencies.*?:{_ROW}", block)),
        _term("+IU", _last(rf"P-inv.*?: *({_NUMBER})", block)),
        variation,
        _term("+BU", _last(rf"Speed.*?: *({_NUMBER})", block)),
    ]
    return ModelFile("".join(terms) + others, notes)


def _read_iqtree(text: str) -> ModelFile:
    _refuse_partitions(int(_last(r"^Input data: .* with (\d{1,9}) partitions", text) or 1))
    block = text.partition("\nSUBSTITUTION PROCESS")[2]
    if not block:
        raise InputError("IQ-TREE's model is in the report whose name ends in .iqtree; give that")
    if mixture := _last(r"^Mixture model of substitution: *(.+)", block):
        raise InputError(f"the mixture model {mixture} is not supported")
    name = _required(r"^Model of substitution: *(.+)", block, "the model's name")
    matrix, others = _split_name(name)
    frequencies = _term("+FU", _all(rf"^\s*pi\(\w\) = *({_NUMBER})", block))
    if "(equal frequencies)" in block:
        frequencies = "+FE"
    rates = _all(rf"^\s*[ACG]-[CGT]: *({_NUMBER})", block)
    notes = _written_as_gtr(matrix) if len(rates) == 6 else ()
    triangle = _last(r"in PAML format.*\n([-+\d\s.e]+)", block)
    if len(rates) == 6:
        matrix = _term("GTR", rates)
    elif triangle:
        matrix, frequencies = _read_paml(triangle).text, ""
    variation = "" if others else _iqtree_variation(block)
    return ModelFile(matrix + frequencies + variation + others, notes)


def _iqtree_variation(block: str) -> str:
    kind = _required(r"^Model of rate heterogeneity: *(.+)", block, "the rate heterogeneity")
    invariant = _term("+IU", _last(rf"^Proportion of invariable sites: *({_NUMBER})", block))
    if "Gamma" not in kind and "FreeRate" not in kind:
        return invariant
    table = _required(r"Relative_rate +Proportion *\n([-+\d\s.e]+)", block, "the table of rates")
    rows = [row for row in map(str.split, table.splitlines()) if row[:1] not in ([], ["0"])]
    if [len(row) for row in rows] != [3] * int(_last(r"(\d{1,9}) categories", kind) or 0):
        raise InputError("the table of rates is cut short")
    if "FreeRate" in kind:
        return invariant + _free_rates([row[1] for row in rows], [row[2] for row in rows])
    shape = _required(rf"^Gamma shape alpha: *({_NUMBER})", block, "the gamma shape")
    return invariant + _term(f"+G{len(rows)}{'a' if 'as MEDIAN' in block else 'm'}", shape)


def _read_fasttree(text: str) -> ModelFile:
    line = _required(r"^ML Model: *(.+)", text, "the line `ML Model:`")
    name = line.partition(",")[0]
    matrix = _FASTTREE_MATRICES.get(name)
    if matrix is None:
        raise InputError(f"FastTree's model {name!r} is not supported")
    if matrix == "GTR":
        rates = _required(rf"^GTR(?:Rates| rates\(.*\)){_ROW}", text, "the line GTRRates")
        frequencies = _last(rf"^GTR(?:Freq| [Ff]requencies\S*(?: C G T\))?){_ROW}", text)
        matrix = _term(matrix, rates) + (_term("+FU", frequencies) or "+FC")
    if shape := _last(rf"^Gamma\(?\d+(?:LogLk|\)).*?[Aa]lpha[ \t=]+({_NUMBER})", text):
        return ModelFile(matrix + _term("+G4m", shape))
    if "CAT" not in line:
        return ModelFile(matrix)
    return ModelFile(matrix + "+G4m", ("the log has no gamma shape, so it is fitted",))


def _read_pplacer(text: str) -> ModelFile:
    """A package's `phylo_model`. Its `datatype` is not to be trusted."""
    try:
        model = json.loads(text)
        matrix = model["subs_model"]
        counted = matrix == "GTR" or model.get("empirical_frequencies")
        if matrix == "GTR":
            matrix = _term(matrix, [str(model["subs_rates"][pair]) for pair in BASE_PAIRS])
        matrix += "+FC" if counted else ""
        if model.get("ras_model") != "gamma":
            return ModelFile(f"{matrix}+G4m", ("the file has no gamma shape, so it is fitted",))
        gamma, shape = f"+G{model['gamma']['n_cats']}m", model["gamma"]["alpha"]
    except KeyError as error:
        raise InputError(f"pplacer's model file lacks the key {error}") from error
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"this is not pplacer's model file ({error})") from error
    if shape == 1:
        return ModelFile(matrix + gamma, (_PLACEHOLDER,))
    return ModelFile(matrix + _term(gamma, str(shape)))
