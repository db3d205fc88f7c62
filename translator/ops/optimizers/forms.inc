// The forms of this family. See ../forms.h.
