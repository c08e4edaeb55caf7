"""The network stage: the incidents of all series, grouped into one problem for each cause."""
