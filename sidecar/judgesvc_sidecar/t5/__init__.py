"""FLAN-T5 on CTranslate2: fetching, converting and asking it."""
