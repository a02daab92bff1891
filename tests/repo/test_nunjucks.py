"""Where Nunjucks differs from Jinja. Each expected text is what Nunjucks 3.2 gives."""

import pytest

from forgeonce.repo.templates.tools.nunjucks import Nunjucks

VALUES = {
    "s": "my-shop's app",
    "n": 2,
    "no": None,
    "items": ["a", 1],
    "empty": [],
    "map": {"k": "é", "t": True},
}
CASES = [
    ("${{ v.absent.deeper }}|${{ v.no }}|${{ v.map.t }}|${{ v.items }}|${{ 4 / v.n }}", "||true|a,1|2"),
    ("${{ v.map | dump }} ${{ v.absent | dump }} ${{ v.no | dump }}", '{"k":"é","t":true}  null'),
    ("${{ v.items | dump(1) }}", '[\n "a",\n 1\n]'),
    ("${{ 'a' + v.n }} ${{ v.n + 1 }} ${{ v.n ~ v.map.t ~ 'x' }}", "a2 3 2truex"),
    ("{% if v.n === 1 %}a{% elseif v.no !== null %}b{% else %}c === null{% endif %}", "c === null"),
    ("${{ '=== null }}' }}", "=== null }}"),
    ("{% if v.empty %}true{% endif %} {% if v.empty.length %}full{% endif %}", "true "),
    ("{% for k, x in v.map %}${{ k }}=${{ x }}${{ ',' if not loop.last }}{% endfor %}", "k=é,t=true"),
    ("{% for x in v.no %}a{% else %}b{% endfor %}", "b"),
    (
        "${{ v.s | replace(r/[^a-z]+/g, '_') }} ${{ v.s | replace(r/(M)y/i, '$1') }}",
        "my_shop_s_app m-shop's app",
    ),
    (
        "${{ v.s | title }} ${{ v.s | replace('p', '') }} ${{ v.s.replace('p', '') }}",
        "My-shop's App my-sho's a my-sho's app",
    ),
    (
        "${{ v.s.split('-')[1].toUpperCase() }} ${{ v.items.includes('a') }} ${{ v.s.slice(0, 2) }}",
        "SHOP'S APP true my",
    ),
    ("${{ v.absent | default('d') }}${{ v.no | default('d') }}${{ v.no | default('e', true) }}", "de"),
    ("${{ v.absent | upper }}${{ v.no | length }}${{ v.items | join('-') }}${{ 2.5 | round }}", "0a-13"),
    ("${{ v.s | urlencode }} ${{ 'a\\n\\nb' | indent(1) }}", "my-shop's%20app a\n \n b"),
    (
        "{% verbatim %}${{ a === b }}{% endverbatim %}{% raw %}${{ null }}{% endraw %}{# it's #}",
        "${{ a === b }}${{ null }}",
    ),
    (
        "{% set a = [] %}{% set _ = a.push(1) %}${{ a }} ${{ 'k' in v.map }} ${{ v.absent == null }}",
        "1 true true",
    ),
    (
        "${{ v.absent > 1 }} ${{ v.absent === undefined }} ${{ v.n == '2' }} ${{ v.n === '2' }}",
        "false true true false",
    ),
    ("a ${{- v.n -}} b ${{ v.s | first }} ${{ v.s | truncate(9) }}", "a2b m my-shop's..."),
]


def render(source):
    nunjucks = Nunjucks()
    return nunjucks.from_string(nunjucks.read(source)).render(v=VALUES)


@pytest.mark.parametrize(("source", "expected"), CASES)
def test_it_renders_as_nunjucks_does(source, expected):
    assert render(source) == expected


def test_backstages_own_filters():
    assert render("${{ 'h?owner=a%2Fb&repo=c' | projectSlug }}") == "a/b/c"
    assert render("${{ 'group:sales' | parseEntityRef | pick('namespace') }}") == "default"
