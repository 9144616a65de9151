"""Pictures of a tree, and small charts about it.

``plot`` takes a request, and makes a ``scene`` of it: the nodes' ``cards``, with ``histograms`` of their
``bins``, placed by ``layout``. Under its ``legend``, a scene becomes an ``svg`` or an interactive ``page``.
``charts`` are about a whole model. A ``picture`` is any finished SVG, and converts itself to PNG or PDF.
All are made of ``shapes``, in ``colours``, around ``text`` that is measured without a font.
"""
