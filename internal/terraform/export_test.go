package terraform

const MaxWords = maxWords

var Functions = functions
