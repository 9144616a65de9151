"""Files to drafts: ``sources`` cuts them into pieces, ``typist`` types those, and ``file`` gathers their facts."""
