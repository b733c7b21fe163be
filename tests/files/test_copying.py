"""Pages that are chosen or joined keep what is theirs and their documents', and bring nothing of other pages."""

import random
from pathlib import Path

import pikepdf
import pytest
from pikepdf import Array, Dictionary, Name, NameTree, OutlineItem

from docsr_cli.files.pdf.joining import join_pdfs
from docsr_cli.files.stamp import Stamp, read_stamp
from docsr_cli.files.writing import replace_scans

STAMP = Stamp("1.0 upscale-single", "a1", "b2")
LOCKED = pikepdf.Encryption(owner="made-up", user="", allow=pikepdf.Permissions(extract=False))
NOTES = {"tag": "tags", "xfa": "XFA", "address": "bookmarks that lead to no page"}  # what may go, with such a note


def make_document(name, rng, *, encryption=None, pdfa=False):
    """Writes a PDF of random features. Returns the marks that it holds: for each page, and last for the document."""
    pdf, count = pikepdf.new(), rng.randint(2, 5)
    marks = [[] for _ in range(count + 1)]
    new = pdf.make_indirect

    def mark(page, kind):
        marks[page].append(f"{name}-{kind}-{page}-{len(marks[page])}.")
        return marks[page][-1]

    def annotate(page, kind, **entries):
        annotation = new(Dictionary(Type=Name.Annot, Subtype=Name(f"/{kind}"), Rect=[0, 0, 9, 9], **entries))
        pages[page].Annots.append(annotation)
        return annotation

    shared = new(Dictionary(XObject=Dictionary(), Pattern=Dictionary(), Properties=Dictionary()))
    pages = [pdf.add_blank_page().obj for _ in range(count)]
    group = new(Dictionary(T="group", Kids=[]))
    form = pdf.Root.AcroForm = Dictionary(Fields=[group], NeedAppearances=True)
    pdf.Root.Names = Dictionary(Dests=(targets := NameTree.new(pdf)).obj)
    tags, comments = [], []
    with pdf.open_outline() as outline:
        for index, page in enumerate(pages):
            page.Resources, page.Annots = shared, []
            image = Dictionary(Subtype=Name.Image, Width=1, Height=1, ColorSpace=Name.DeviceGray, BitsPerComponent=8)
            shared.XObject[f"/I{index}"] = pdf.make_stream(mark(index, "image").encode(), image)
            drawing = f"/I{index} Do".encode()
            if rng.random() < 0.5:
                own = {"Resources": shared} if rng.random() < 0.5 else {}
                shared.XObject[f"/F{index}"] = pdf.make_stream(drawing, Subtype=Name.Form, BBox=[0, 0, 1, 1], **own)
                drawing = f"/F{index} Do".encode()
            shared.Pattern[f"/P{index}"] = pdf.make_stream(f"%{mark(index, 'pattern')}".encode(), Resources=shared)
            shared.Properties[f"/M{index}"] = Dictionary(ActualText=mark(index, "words"))
            page.Contents = pdf.make_stream(drawing + f" /P{index} scn /Span /M{index} BDC EMC".encode())
            for _ in range(rng.randint(0, 3)):
                field = annotate(index, "Widget", FT=Name.Tx, T=f"f{len(marks[index])}{index}", V=mark(index, "value"))
                if rng.random() < 0.5:
                    field.Parent = group
                (group.Kids if "/Parent" in field else form.Fields).append(field)
            if rng.random() < 0.6:
                reply = {"IRT": rng.choice(comments)} if comments else {}
                comments.append(annotate(index, "Text", Contents=mark(index, "comment"), **reply))
                comments[-1].Popup = annotate(index, "Popup", Parent=comments[-1])
            if rng.random() < 0.4:
                annotate(index, "Link", A=Dictionary(S=Name.ResetForm, Fields=list(form.Fields)))
            if rng.random() < 0.3:
                pdf.attachments[f"{index}.txt"] = pikepdf.AttachedFileSpec(pdf, mark(index, "pinned").encode())
                annotate(index, "FileAttachment", FS=pdf.attachments[f"{index}.txt"].obj)
            targets[mark(index, "target")] = Array([page, Name.Fit])
            outline.root.append(OutlineItem(mark(index, "bookmark"), index))
            tags.append(new(Dictionary(S=Name.Figure, Pg=page, Alt=mark(index, "tag"))))
        outline.root.append(OutlineItem(mark(-1, "address"), action=Dictionary(S=Name.URI, URI="about:blank")))
    for index in range(count):
        target = rng.randrange(count)
        by_name = next(one for one in marks[target] if "target" in one)
        annotate(index, "Link", Dest=rng.choice([Array([pages[target], Name.Fit]), by_name]), NM=f"{name}{target}")
    pdf.Root.StructTreeRoot = new(Dictionary(K=tags))
    form.XFA = pdf.make_stream(
        " ".join([mark(-1, "xfa"), *(one for own in marks for one in own if "value" in one)]).encode()
    )
    pdf.attachments["data.xml"] = pikepdf.AttachedFileSpec(pdf, mark(-1, "attachment").encode())
    second = Dictionary(S=Name.D, P=name, St=rng.randint(1, 40))
    pdf.Root.PageLabels = Dictionary(Nums=[0, Dictionary(S=Name.r), rng.randrange(1, count), second])
    with pdf.open_metadata() as xmp:
        xmp["dc:title"] = mark(-1, "title")
        xmp.update({"pdfaid:part": "3", "pdfaid:conformance": "B"} if pdfa else {})
    mode = rng.choice([pikepdf.ObjectStreamMode.generate, pikepdf.ObjectStreamMode.disable])
    pdf.save(f"{name}.pdf", encryption=encryption, object_stream_mode=mode)
    return marks


def everything_in(pdf):
    """Every object of the file, whether or not anything leads to it."""
    parts = [one.unparse(resolved=True) for one in pdf.objects if isinstance(one, Array | Dictionary)]
    streams = [one for one in pdf.objects if isinstance(one, pikepdf.Stream) and one.get("/Type") != Name.XRef]
    return b" ".join(parts + [one.read_bytes() + one.stream_dict.unparse() for one in streams]).decode("latin-1")


def listed_values(fields):
    return [value for one in fields for value in ([str(one.V)] if "/V" in one else listed_values(one.get("/Kids", ())))]


@pytest.mark.parametrize("seed", range(20))
def test_what_is_chosen_is_kept_or_named_and_nothing_else_is_there(here, seed):
    rng = random.Random(seed)
    encryption, names = rng.choice([None, None, LOCKED]), "abc"[: rng.randint(1, 3)]
    wanted, unwanted, labels, origins, notes, claims = [], [], [], [], [], []
    for name in names:
        claims.append(not encryption and rng.random() < 0.7)
        *marks, own = make_document(name, rng, encryption=encryption, pdfa=claims[-1])
        chosen = sorted(rng.sample(range(len(marks)), rng.randint(1, len(marks) - (len(names) == 1))))
        wanted += own + [one for index in chosen for one in marks[index]]
        unwanted += [one for index, page in enumerate(marks) if index not in chosen for one in page]
        with pikepdf.open(f"{name}.pdf") as source:
            labels += [source.pages[index].label for index in chosen]
        origins += [f"{name}{index}" for index in chosen]
        notes += replace_scans(Path(f"{name}.pdf"), [], STAMP, Path(f"{name}.part"), [one + 1 for one in chosen])
    result = Path("a.part")
    if len(names) > 1:
        parts, result = [Path(f"{name}.part") for name in names], Path("joined")
        notes += [one for own in join_pdfs(parts, STAMP, result, encryption and Path("a.pdf")) for one in own]
    with pikepdf.open(result) as out:
        held, said = everything_in(out), " ".join(notes)
        assert [one for one in unwanted if one in held] == []
        assert [one for one in wanted if one not in held and NOTES.get(one.split("-")[1], one) not in said] == []
        assert [page.label for page in out.pages] == labels
        assert (out.is_encrypted, out.allow.extract) == (bool(encryption), not encryption)
        assert (out.open_metadata().pdfa_status == "3B") == all(claims)
        assert ("PDF/A" in said) == (any(claims) and not all(claims))
        values = listed_values(out.Root.get("/AcroForm", {}).get("/Fields", ()))
        assert sorted(values) == sorted(one for one in wanted if "-value-" in one)
        for page in out.pages:
            for annotation in page.Annots:
                if "/Dest" in annotation:
                    target = annotation.Dest
                    if isinstance(target, pikepdf.String):
                        target = NameTree(out.Root.Names.Dests)[str(target)].D
                    assert origins[pikepdf.Page(target[0]).index] == annotation.NM
                if "/Popup" in annotation:
                    assert annotation.Popup.objgen in [one.objgen for one in page.Annots]


@pytest.fixture
def scans(here, printed):
    def write(name, pages=2, **options):
        printed().save(name, save_all=True, append_images=[printed(seed=1)] * (pages - 1), resolution=100)
        with pikepdf.open(name, allow_overwriting_input=True) as pdf:
            pdf.Root.PageLabels = Dictionary(Nums=[0, Dictionary(S=Name.D, St=11)])
            pdf.save(**options)

    return write


def test_split_keeps_labels_and_restrictions(scans, fast):
    scans("in.pdf", encryption=LOCKED)
    fast("in.pdf -o out.pdf --split")
    with pikepdf.open("out-0002.pdf", password="made-up") as out:
        assert (out.pages[0].label, out.owner_password_matched) == ("12", True)


@pytest.mark.parametrize("other", [None, pikepdf.Encryption(owner="made-up", user="")])
def test_files_that_differ_in_their_restrictions_are_not_joined(here, scans, fast, other):
    scans("a.pdf", encryption=other), scans("b.pdf", encryption=LOCKED)
    message = fast("a.pdf b.pdf -o out.pdf --join", code=1).stderr
    assert "a.pdf" in message and "b.pdf" in message and "extract" in message and len(list(here.iterdir())) == 2


def test_a_page_made_from_an_encrypted_pdfs_frames_is_encrypted(here, scans, docsr):
    scans("in.pdf", 1, encryption=LOCKED)
    docsr("degrade in.pdf -o out.pdf --frames 2")
    with pikepdf.open("out.pdf") as out:
        assert (len(out.pages), out.allow.extract) == (2, False)


def test_an_image_output_names_what_it_lacks(scans, fast):
    scans("in.pdf", encryption=LOCKED)
    (note,) = fast("in.pdf -o out.png --pages 2").records[0]["notes"]
    assert "page labels" in note and "encryption and restrictions" in note


@pytest.mark.parametrize("info", ["/Pages", "/Type", "page"])
@pytest.mark.parametrize("options", ["", "--pages 2", "--split", "in.png --join"])
def test_information_that_points_at_something_else_is_left_out(scans, fast, printed, info, options):
    scans("in.pdf"), printed().save("in.png")
    with pikepdf.open("in.pdf", allow_overwriting_input=True) as pdf:
        pdf.trailer.Info = pdf.pages[0].obj if info == "page" else pdf.Root[info]
        pdf.save()
    with pikepdf.open(fast(f"in.pdf -o out.pdf {options}").records[0]["output"]) as out:
        assert not {"/Kids", "/Contents"} & out.docinfo.keys() and not out.check_pdf_syntax()


@pytest.mark.parametrize("line", ["in.png", "in.pdf", "in.pdf --pages 2", "in.pdf in.png --join"])
def test_two_runs_give_the_same_bytes(here, scans, fast, printed, line):
    scans("in.pdf"), printed().save("in.png")
    fast(f"{line} -o one.pdf"), fast(f"{line} -o two.pdf")
    assert (here / "one.pdf").read_bytes() == (here / "two.pdf").read_bytes()


def test_a_long_stamp_is_cut_into_strings_that_pdfa_allows(here, scans):
    scans("in.pdf")
    stamp = Stamp("1.0", "a1", "b2", tuple({"fit_rmse": random.Random(page).random()} for page in range(6000)))
    replace_scans(here / "in.pdf", [], stamp, here / "out.pdf")
    with pikepdf.open("out.pdf") as out:
        assert len(out.trailer.Docsr) > 1 and max(len(bytes(one)) for one in out.trailer.Docsr) < 2**15
    assert read_stamp(here / "out.pdf") == stamp
