//! The contracts of a set of tools, by the names that requests use.

use crate::contract::{Accepted, Contract, LlmOutput, ToolDefinition, map_tool_names};
use crate::diagnostics::quoting::quote;
use crate::diagnostics::{Code, Description, Issue, Rejection, Wording};
use crate::model::Request;
use crate::schema::{ContractError, Dialect, StrictToolCounts, Tool};

pub(super) struct CatalogEntry {
    pub declared_name: String,
    pub request_name: String,
    contract_index: usize,
}

/// One contract for all the variants of an enum, or one for each run-time tool.
pub(super) struct Catalog<'a, C> {
    pub contracts: Vec<Contract<'a, C>>,
    entries: Vec<CatalogEntry>,
}

impl<'a, C: LlmOutput> Catalog<'a, C> {
    pub fn new(contracts: Vec<Contract<'a, C>>) -> Self {
        let tools = contracts.iter().map(|contract| contract.get_offered_tools().unwrap_or_default()).enumerate();
        let (indexes, names): (Vec<_>, Vec<_>) =
            tools.flat_map(|(index, tools)| tools.iter().map(move |tool| (index, &*tool.name))).unzip();
        let entries = (names.iter().zip(map_tool_names(&names)).zip(indexes))
            .map(|((name, request_name), contract_index)| CatalogEntry {
                declared_name: (*name).to_owned(),
                request_name,
                contract_index,
            })
            .collect();
        Self { contracts, entries }
    }

    pub fn get_wording(&self) -> Wording {
        self.contracts.first().map(|contract| contract.settings.wording.clone()).unwrap_or_default()
    }

    pub fn is_sensitive(&self) -> bool {
        self.contracts.iter().any(Contract::is_sensitive)
    }

    pub fn get_contract(&self, entry: &CatalogEntry) -> &Contract<'a, C> {
        &self.contracts[entry.contract_index]
    }

    /// A tool that `dialect` cannot represent has its standard schema, which the provider does not enforce.
    pub fn list_definitions(&self, dialect: Dialect) -> Result<Vec<ToolDefinition>, ContractError> {
        let (mut definitions, mut strict_counts) = (Vec::new(), StrictToolCounts::default());
        for contract in &self.contracts {
            let mut build = |tool: &Tool, dialect| contract.build_tool_definition(tool, dialect, &mut strict_counts);
            for tool in contract.get_offered_tools()? {
                contract.check_argument_names(tool, dialect)?;
                definitions.push(build(tool, dialect).or_else(|_| build(tool, Dialect::Draft2020_12))?);
            }
        }
        for (definition, entry) in definitions.iter_mut().zip(&self.entries) {
            (definition.name, definition.dialect) = (entry.request_name.clone().into(), dialect);
        }
        Ok(definitions)
    }

    pub fn find_entry(&self, name: &str) -> Result<&CatalogEntry, Rejection> {
        let entry = self.entries.iter().find(|entry| entry.request_name == name || entry.declared_name == name);
        entry.ok_or_else(|| {
            let expected = Description::one_of(self.entries.iter().map(|entry| quote(&entry.request_name)));
            // A model may write its arguments into the name.
            let actual = if self.is_sensitive() { Description::default() } else { Description::from_excerpt(name) };
            let issue = Issue { actual, ..Issue::new(Code::Enum, 0..0, expected) };
            Rejection::from_issues(vec![issue], self.get_wording())
        })
    }

    pub fn parse_arguments(
        &self,
        entry: &CatalogEntry,
        arguments: &str,
        dialect: Dialect,
        request: &Request,
    ) -> Result<Accepted<C>, Rejection> {
        let contract = self.get_contract(entry).clone().dialect(dialect);
        contract.with_default_input(|| Some(request.join_input())).parse_tool_call(&entry.declared_name, arguments)
    }
}
