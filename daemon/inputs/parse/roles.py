"""What vendors call a cell and a site, in columns and in tags, as patterns of simplified names."""

CELLS = "cell|lncel|nrcel|wcel|(e?utran|nr|g|lte|local)cell(fdd|tdd|du|cu)?|sector|e?cgi|eci|celda"
SITES = "site|(base)?station|bs|bts|(ln|mr|w|nr)bts|[eg]?nodeb|[eg]nb|erbs|node|ne|mecontext"
