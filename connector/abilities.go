package connector

// ReaderAbilities is all that a started reader can do beyond reading. A nil field is an ability that it lacks.
type ReaderAbilities struct {
	// Traits is never nil in what [ReaderAbilitiesOf] returns.
	Traits func() ReaderTraits

	Splitter      Splitter
	Describer     Describer
	Selector      Selector
	Sourcer       Sourcer
	ShardChecker  ShardChecker
	SplitChecker  SplitChecker
	MaxFinder     MaxFinder
	HorizonFinder HorizonFinder
	VerbatimGiver VerbatimGiver
}

// ReaderWithAbilities is a [Reader] that lists its abilities itself, as one that wraps another does.
type ReaderWithAbilities interface {
	ReaderAbilities() ReaderAbilities
}

// ReaderAbilitiesOf returns the list that r gives, or else the optional interfaces that r implements.
func ReaderAbilitiesOf(r Reader) (can ReaderAbilities) {
	if listed, ok := r.(ReaderWithAbilities); ok {
		can = listed.ReaderAbilities()
	} else {
		if r, ok := r.(ReaderWithTraits); ok {
			can.Traits = r.ReaderTraits
		}
		can.Splitter, _ = r.(Splitter)
		can.Describer, _ = r.(Describer)
		can.Selector, _ = r.(Selector)
		can.Sourcer, _ = r.(Sourcer)
		can.ShardChecker, _ = r.(ShardChecker)
		can.SplitChecker, _ = r.(SplitChecker)
		can.MaxFinder, _ = r.(MaxFinder)
		can.HorizonFinder, _ = r.(HorizonFinder)
		can.VerbatimGiver, _ = r.(VerbatimGiver)
	}
	if can.Traits == nil {
		can.Traits = func() ReaderTraits { return ReaderTraits{} }
	}
	return can
}

// WriterAbilities is all that a started writer can do beyond opening sinks. A nil field is an ability that it lacks.
type WriterAbilities struct {
	// Traits is never nil in what [WriterAbilitiesOf] returns.
	Traits func() WriterTraits

	Checker        Checker
	Publisher      Publisher
	Switcher       Switcher
	Mirrorer       Mirrorer
	Targeter       Targeter
	ColumnAccepter ColumnAccepter
	VerbatimTaker  VerbatimTaker
	Resumer        Resumer
	Verifier       Verifier
	KeyFinder      KeyFinder
}

// WriterWithAbilities is a [Writer] that lists its abilities itself, as one that wraps another does.
type WriterWithAbilities interface {
	WriterAbilities() WriterAbilities
}

// WriterAbilitiesOf returns the list that w gives, or else the optional interfaces that w implements.
func WriterAbilitiesOf(w Writer) (can WriterAbilities) {
	if listed, ok := w.(WriterWithAbilities); ok {
		can = listed.WriterAbilities()
	} else {
		if w, ok := w.(WriterWithTraits); ok {
			can.Traits = w.WriterTraits
		}
		can.Checker, _ = w.(Checker)
		can.Publisher, _ = w.(Publisher)
		can.Switcher, _ = w.(Switcher)
		if m, ok := w.(Mirrorer); ok && m.Mirrors() {
			can.Mirrorer = m
		}
		can.Targeter, _ = w.(Targeter)
		can.ColumnAccepter, _ = w.(ColumnAccepter)
		can.VerbatimTaker, _ = w.(VerbatimTaker)
		can.Resumer, _ = w.(Resumer)
		can.Verifier, _ = w.(Verifier)
		can.KeyFinder, _ = w.(KeyFinder)
	}
	if can.Traits == nil {
		can.Traits = func() WriterTraits { return WriterTraits{} }
	}
	return can
}
