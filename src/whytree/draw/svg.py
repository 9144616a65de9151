"""A scene as a still picture."""

from whytree.draw.legend import legend, title_of
from whytree.draw.scene import Scene
from whytree.draw.shapes import Drawing, document, moved, px, rect, stack

_NARROWEST, _WIDEST_LEGEND = 340, 1200
_SLOT = "<!--tree-->"  # A large tree goes into its frame last, so that it is not copied with each wrapping.


def edge_style(scene: Scene, at: int) -> str:
    """The attributes of the edge that leads to a node."""
    node, width = scene.nodes[at], scene.edges[at].width
    opacity = (".7" if width > 3 else ".9") if not scene.path else "1" if node in scene.path else ".2"
    width = max(width, 3) if node in scene.path else width
    return (
        f'stroke="{scene.cards.palette.of_node[node]}" stroke-width="{px(width)}" stroke-opacity="{opacity}"'
    )


def to_svg(scene: Scene) -> Drawing:
    layout, edges, nodes = scene.layout, [], []

    def point(across: float, along: float) -> str:
        return f"{px(across)} {px(along)}" if scene.is_down else f"{px(along)} {px(across)}"

    for at, (node, edge) in enumerate(zip(scene.nodes, scene.edges, strict=True)):
        centre, level = layout.centres[at], layout.levels[scene.depths[at]]
        body = scene.label_markup(scene.labels[at]) + scene.card_markup(scene.faces[at])
        dimmed = ' opacity=".55"' if scene.path and node not in scene.path else ""
        place = f'transform="translate({point(centre, level.cards)})"'
        if dimmed and at:  # Or the edge would show through the condition, and strike it out.
            label = scene.labels[at]
            backing = rect(0, 0, label.width, label.height, scene.cards.theme.paper, ' rx="9"')
            nodes.append(f"<g {place}>{scene.label_markup(label._replace(markup=backing), 'backing')}</g>")
        nodes.append(f'<g {place} data-node="{node}"{dimmed}>{body}</g>\n')
        if at:
            above, port = layout.levels[scene.depths[at] - 1], layout.centres[edge.parent] + edge.port
            card, middle = scene.faces[edge.parent], (above.end + level.start) / 2
            start = above.cards + (card.height if scene.is_down else card.width)
            edges.append(
                f'<path d="M{point(port, start)}L{point(port, above.end)}C{point(port, middle)} '
                f'{point(centre, middle)} {point(centre, level.start)}L{point(centre, level.cards)}" '
                f"{edge_style(scene, at)}/>\n"
            )
    width, height = (layout.breadth, layout.levels[-1].end)[:: 1 if scene.is_down else -1]
    head = legend(scene, min(max(width, _NARROWEST), _WIDEST_LEGEND))
    indent = max(head.width - width, 0) // 2 if scene.is_down else 0
    whole = stack([head, Drawing(width + indent, height, moved(indent, 0, _SLOT))], 16)
    frame = document(whole, scene.view.theme, f"Decision tree: {title_of(scene)}")
    before, after = frame.markup.split(_SLOT)
    parts = [before, '<g class="edges" fill="none">\n', *edges, "</g>\n", *nodes, after]
    return frame._replace(markup="".join(parts))
